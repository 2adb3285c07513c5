/* Read a FlatBuffer, with every check of the generated Python.
 *
 * As on the packed wire, the root owns all that has been made. What a file holds beyond its schema
 * is only located here: the generated Python then gives it to the records.
 */
#include "flat_cursor.h"
#include "flat_values.h"

#define UNCHECKED 4 /* base budgets that may be spent before a dry run: a few MB of tables */

INLINE PyObject *read_scalar(const Reader *r, const Type *type, size_t at) {
    if (unlikely(at + type->size > r->size) || !is_aligned(r, at, type->size)) return NULL;
    uint64_t bits = load_number(type, r->data + at, r->size - at);
    switch (type->kind) {
    case UNSIGNED: return make_unsigned(bits);
    case SIGNED: return make_integer(type, bits);
    case FLOAT: return type->size == 8 ? make_double(bits) : make_single(bits);
    case BOOL: return make_bool(bits, r->lenient);
    default:
        if (unlikely(type->open) && !part_numbered(type, bits, false))
            return make_unlisted(type->open, make_integer(type->item, bits));
        return make_member(type, bits, r->lenient);
    }
}

INLINE PyObject *make_flat_record(const Type *type) {
    PyObject *record = make_instance(class_of(type));
    if (likely(record)) fields_of(record)[type->unknown] = Py_NewRef(Py_None);
    return record;
}

static bool report(Reader *r, PyObject *record, size_t at) {
    if (!r->found && !(r->found = PyList_New(0))) return false;
    PyObject *entry = Py_BuildValue("On", record, (Py_ssize_t)at);
    bool ok = entry && PyList_Append(r->found, entry) == 0;
    Py_XDECREF(entry);
    return ok;
}

INLINE bool are_zeros(const Reader *r, size_t start, size_t end) {
    while (start < end && !r->data[start]) start++;
    return start >= end;
}

static bool read_struct(Reader *r, const Type *type, size_t at, PyObject **target);

/* Scalars or structs, into a new tuple. */
INLINE bool read_row(Reader *r, const Type *item, size_t at, size_t count, PyObject **target) {
    if (!(*target = make_tuple(count))) return false;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    for (size_t i = 0; i < count; i++, at += item->size)
        if (is_scalar(item) ? !(items[i] = read_scalar(r, item, at))
                            : !read_struct(r, item, at, &items[i]))
            return false;
    return true;
}

static bool read_struct(Reader *r, const Type *type, size_t at, PyObject **target) {
    if (!is_aligned(r, at, type->align) || !(*target = make_flat_record(type))) return false;
    bool is_padding_empty = true;
    size_t end = at;
    for (const Part *field = type->parts; field < type->parts + type->count; field++) {
        const Type *held = field->type;
        PyObject **part = fields_of(*target) + field->index;
        size_t place = at + field->number;
        is_padding_empty &= are_zeros(r, end, place);
        end = place + (held->kind == ITEMS ? held->length * held->item->size : held->size);
        if (is_scalar(held)       ? !(*part = read_scalar(r, held, place))
            : held->kind == ITEMS ? !read_row(r, held->item, place, held->length, part)
                                  : !read_struct(r, held, place, part))
            return false;
    }
    return (is_padding_empty && are_zeros(r, end, at + type->size)) || report(r, *target, at);
}

INLINE PyObject *read_bytes(Reader *r, Kind kind, size_t reference) {
    size_t size, first = find_vector(r, reference, 1, &size);
    if (!first || !charge(r, size / 8)) return NULL;
    if (kind == BYTES && r->view) return PySequence_GetSlice(r->view, first, first + size);
    if (kind == BYTES) return PyBytes_FromStringAndSize((const char *)r->data + first, size);
    if (first + size == r->size || r->data[first + size]) return NULL;
    reach(r, first + size + 1);
    PyObject *text = make_string(r->strings, r->data + first, size);
    if (likely(text) || !r->lenient || !PyErr_ExceptionMatches(PyExc_UnicodeError)) return text;
    PyErr_Clear();
    return PyUnicode_DecodeUTF8((const char *)r->data + first, size, "replace");
}

/* Whether the frame's table refers to nothing, so that its own bytes determine its value. */
INLINE bool is_leaf(const Reader *r, const Type *type) {
    for (const Part *field = type->parts; field < type->parts + type->count; field++) {
        size_t at, end = r->frame->at + r->frame->size;
        if (!find_slot(r, field->number, &at)) return false;
        if (at &&
            !(is_scalar(field->type) && at >= r->frame->at + 4 && at + field->type->size <= end))
            return false;
    }
    return true;
}

/* Whether a table fills more of its slots than its fields account for. */
static bool fills_a_gap(const Reader *r, const Type *type, const Table *table) {
    const uint8_t *entries = r->data + table->vtable + 4;
    size_t filled = 0;
    for (size_t slot = 0; slot < table->slots; slot++) filled += load(entries + 2 * slot, 2) != 0;
    for (const Part *field = type->parts; field < type->parts + type->count; field++)
        for (size_t slot = field->number - has_tags(field->type); slot <= field->number; slot++)
            filled -= slot < table->slots && load(entries + 2 * slot, 2);
    return filled;
}

INLINE bool read_table(Reader *r, const Type *type, size_t reference, PyObject **target) {
    Table table;
    if (!open_table(r, reference, &table)) return false;
    if (unlikely(table.slots > type->slots || (type->has_gaps && fills_a_gap(r, type, &table))))
        return (*target = make_flat_record(type)) && report(r, *target, table.start) &&
               enter(r, (Frame){type->parts, fields_of(*target), NULL, table.start,
                                table.vtable + 4, NULL, table.slots, table.size}); /* unshared */
    if (type->kind == UNIT) return (*target = Py_NewRef(type->value));

    Leaf *seen = NULL, found = {NULL, r->data + table.start, r->data + table.vtable, table.size};
    if (type->may_be_leaf) {
        seen = leaf_entry(r->leaves, found);
        if (is_same_leaf(*seen, found, type)) return (*target = Py_NewRef(seen->value));
    }
    if (!(*target = make_flat_record(type)) ||
        !enter(r, (Frame){type->parts, fields_of(*target), NULL, table.start, table.vtable + 4,
                          target, table.slots, table.size}))
        return false;
    if (seen && is_leaf(r, type)) {
        found.value = *target;
        *seen = found;
        r->frame->target = NULL;
    }
    return true;
}

INLINE bool is_in_order(const Reader *r, const Type *item, PyObject **items, size_t count) {
    return likely(!item->key) || r->lenient || is_sorted(item, items, count);
}

INLINE bool read_items(Reader *r, const Type *type, size_t at, size_t tags_at, PyObject **target) {
    const Type *item = type->item;
    size_t count, tags, size = is_in_place(item) ? item->size : 4;
    if (!(at = open_vector(r, at, size, &count))) return false;
    if (item->kind == UNION && (!(tags_at = open_vector(r, tags_at, 1, &tags)) || tags != count))
        return false;
    if (is_in_place(item))
        return read_row(r, item, at, count, target) &&
               is_in_order(r, item, PySequence_Fast_ITEMS(*target), count);
    if (!(*target = make_tuple(count))) return false;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    return !count || enter(r, (Frame){type->parts, items, items + count, at, tags_at, NULL, count});
}

/* A struct, or a variant that is a string. */
static bool read_other(Reader *r, const Type *type, size_t at, bool is_variant, PyObject **target) {
    if (type->is_text)
        return (*target = make_flat_record(type)) &&
               (fields_of(*target)[type->parts->index] = read_bytes(r, STRING, at));
    if (is_variant && !(at = follow_to_struct(r, at))) return false;
    return open_struct(r, type, at) && read_struct(r, type, at, target);
}

/* Only a union, or a list of them, has a use for `tag_at`. */
INLINE bool read_value(Reader *r, const Type *type, size_t at, size_t tag_at, PyObject **target) {
    if (is_scalar(type)) return (*target = read_scalar(r, type, at));
    if (is_string_or_bytes(type)) return (*target = read_bytes(r, type->kind, at));
    if (type->kind == ITEMS) return read_items(r, type, at, tag_at, target);
    bool is_variant = type->kind == UNION;
    if (is_variant) {
        const Part *variant = part_numbered(type, r->data[tag_at], r->lenient);
        if (unlikely(!variant)) return false;
        type = variant->type;
    }
    if (unlikely(type->size | type->is_text)) return read_other(r, type, at, is_variant, target);
    return read_table(r, type, at, target);
}

INLINE bool read_all(Reader *r) {
    for (;;) {
        Frame *frame = r->frame;
        const Part *next = frame->next;
        const Type *type = next->type;
        PyObject **target;
        size_t at, tag_at = 0;
        if (frame->end ? frame->parts == frame->end : type->kind == END) {
            if (frame->end && !is_in_order(r, type, frame->end - frame->slots, frame->slots))
                return false;
            if (frame->target) share_record(r->records, frame->target);
            if (pop(&r->stack, sizeof(Frame)) == r->stack.bottom) return true;
            r->frame--;
            continue;
        }
        if (frame->end) {
            target = frame->parts++;
            at = (frame->at += 4) - 4;
            tag_at = frame->lookup++;
        } else {
            target = frame->parts + frame->next++->index;
            if (unlikely(!find_field(r, next, &at, &tag_at))) return false;
            if (!at) {
                if (unlikely(!(*target = Py_XNewRef(next->absent)))) return false;
                continue;
            }
        }
        if (unlikely(!read_value(r, type, at, tag_at, target))) return false;
    }
}

/* Whether the tables have only the schema's identifier and a little padding around them. */
static bool is_bare(const Reader *r, size_t head) {
    const Layout *layout = r->layout;
    if (head + 4 <= r->first && layout->magic_size == 4 &&
        !memcmp(r->data + head, layout->magic, 4))
        head += 4;
    return r->first < head + 32 && are_zeros(r, head, r->first) &&
           r->size - r->last < Py_MIN(r->size & -r->size, 8) && are_zeros(r, r->last, r->size);
}

PyObject *read_flat(const Layout *layout, PyObject *view, bool lenient) {
    const uint8_t *data = PyMemoryView_GET_BUFFER(view)->buf;
    size_t size = PyMemoryView_GET_BUFFER(view)->len, whole = size, start = 4 * layout->has_prefix;
    if (start) {
        size_t counted = size < 4 ? size : load(data, 4);
        if (4 + counted > size) return NULL;
        size = 4 + counted;
    }
    size_t magic_size = layout->checks_magic ? layout->magic_size : 0;
    if (size < start + 4 + magic_size || memcmp(data + start + 4, layout->magic, magic_size))
        return NULL;
    if (!layout->copies && !(view = as_bytes(view))) return NULL;
    PyObject *root = NULL;
    Records records = {0};
    Leaves leaves = {0};
    Strings strings = {0};
    Py_ssize_t budget = budget_for(layout, size);
    Py_ssize_t unchecked = Py_MIN(budget, UNCHECKED * layout->budget);
    Reader r = {
        .layout = layout,
        .data = data,
        .size = size,
        .lenient = lenient,
        .budget = unchecked,
        .withheld = budget - unchecked,
        .strings = &strings,
        .records = &records,
        .leaves = &leaves,
        .view = layout->copies ? NULL : view,
    };
    r.first = follow(&r, start);
    if (!enter(&r, (Frame){layout->types->parts, &root, &root + 1, start}) || !read_all(&r))
        Py_CLEAR(root);
    if (root && (r.found || size < whole || !is_bare(&r, start + 4))) /* a `Reading` */
        root = Py_BuildValue("NnnN", root, (Py_ssize_t)r.first, (Py_ssize_t)r.last,
                             r.found ? Py_NewRef(r.found) : PyList_New(0));
    Py_XDECREF(r.found);
    PyMem_Free(r.stack.bottom);
    Py_XDECREF(r.view);
    return root;
}

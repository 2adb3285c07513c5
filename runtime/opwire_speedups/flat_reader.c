/* Read a FlatBuffer, with every check of a package's `_flat_reader.py`.
 *
 * Places count from the start of the data. No value lies at 0, which stands for "absent" or for a
 * refusal. As on the packed wire, the root owns all that has been made.
 */
#include "make.h"
#include "sharing.h"
#include "stack.h"
#include "wires.h"

/* A record or a tuple that is being filled. */
typedef struct {
    const Part *next;        /* in a tuple, always the item */
    PyObject **parts, **end; /* `end` is NULL in a record */
    size_t at;               /* the table, or the next item's reference */
    size_t guide;            /* the vtable's first slot, or the next item's tag */
    PyObject **place;        /* where the record was put, if it is to be shared */
    uint32_t slots, size;    /* of the table */
} Frame;

typedef struct {
    const Layout *layout;
    const uint8_t *data;
    size_t size;
    bool lenient;
    Py_ssize_t allowance; /* against parts that are shared without end */
    Stack stack;
    Frame *frame; /* its top */
    Strings *strings;
    Records *records;
    Leaves *leaves;
} Reader;

INLINE bool holds(const Reader *r, size_t at, size_t size) {
    return likely(at + size <= r->size && !(at & (size - 1)));
}

INLINE bool spend(Reader *r, size_t cost) { return likely((r->allowance -= cost) >= 0); }

INLINE size_t follow(const Reader *r, size_t reference) {
    if (!holds(r, reference, 4)) return 0;
    size_t target = reference + load(r->data + reference, 4);
    return target != reference && holds(r, target, 4) ? target : 0;
}

/* Where the first of a vector's items lies. */
INLINE size_t find_vector(const Reader *r, size_t reference, size_t item_size, size_t *count) {
    size_t start = follow(r, reference);
    if (unlikely(!start)) return 0;
    *count = load(r->data + start, 4);
    return likely(start + 4 + *count * item_size <= r->size) ? start + 4 : 0;
}

INLINE size_t buy_vector(Reader *r, size_t reference, size_t item_size, size_t *count) {
    size_t first = find_vector(r, reference, item_size, count);
    return first && spend(r, *count * item_size) ? first : 0;
}

INLINE bool enter(Reader *r, Frame inner) {
    r->frame = push(&r->stack, 1 + r->layout->max_frames, sizeof(Frame)); /* and the root's */
    if (likely(r->frame)) *r->frame = inner;
    return r->frame;
}

INLINE PyObject *read_scalar(const Reader *r, const Type *type, size_t at) {
    if (!holds(r, at, type->size)) return NULL;
    uint64_t bits = load_number(type, r->data + at, r->size - at);
    switch (type->kind) {
    case UNSIGNED: return make_unsigned(bits);
    case SIGNED: return make_signed(bits, type->size);
    case FLOAT: return make_float(bits, type->size);
    case BOOL: return make_bool(bits, r->lenient);
    default: return make_member(type, bits, r->lenient);
    }
}

INLINE PyObject *read_chunk(Reader *r, Kind kind, size_t reference) {
    size_t size, first = find_vector(r, reference, 1, &size);
    if (!first || !spend(r, size / 8)) return NULL;
    if (kind == BYTES) return PyBytes_FromStringAndSize((const char *)r->data + first, size);
    if (first + size == r->size || r->data[first + size]) return NULL;
    return make_string(r->strings, r->data + first, size);
}

/* Find a slot of the frame's table. */
INLINE bool find_slot(const Reader *r, size_t slot, size_t *at) {
    size_t offset = slot < r->frame->slots ? load(r->data + r->frame->guide + 2 * slot, 2) : 0;
    *at = offset ? r->frame->at + offset : 0;
    return likely(!offset || (offset >= 4 && offset < r->frame->size));
}

/* Whether the frame's table refers to nothing, so that its own bytes say all there is. */
INLINE bool is_leaf(const Reader *r, const Type *type) {
    for (const Part *field = type->parts; field < type->parts + type->count; field++) {
        size_t at, end = r->frame->at + r->frame->size;
        if (!find_slot(r, field->number, &at)) return false;
        if (at && !(is_scalar(field->type) && at + field->type->size <= end)) return false;
    }
    return true;
}

INLINE bool read_table(Reader *r, const Type *type, size_t reference, PyObject **place) {
    size_t start = follow(r, reference);
    if (!start || !spend(r, r->layout->table_cost)) return false;
    Py_ssize_t vtable = (Py_ssize_t)start - (int32_t)load(r->data + start, 4);
    if (vtable < 0 || vtable % 2 || (size_t)vtable + 4 > r->size) return false;
    size_t size = load(r->data + vtable, 2), table_size = load(r->data + vtable + 2, 2);
    if (size < 4 || size % 2 || table_size < 4 || vtable + size > r->size ||
        start + table_size > r->size)
        return false;
    if (type->kind == UNIT) return (*place = Py_NewRef(type->value));

    Leaf *seen = NULL, found = {NULL, r->data + start, r->data + vtable, table_size};
    if (type->may_be_leaf) {
        seen = leaf_like(r->leaves, found);
        if (is_same_leaf(*seen, found, type)) return (*place = Py_NewRef(seen->value));
    }
    if (!(*place = blank_record((PyTypeObject *)type->value)) ||
        !enter(r, (Frame){type->parts, slots_of(*place), NULL, start, vtable + 4, place,
                          size / 2 - 2, table_size}))
        return false;
    if (seen && is_leaf(r, type)) {
        found.value = *place;
        *seen = found;
        r->frame->place = NULL;
    }
    return true;
}

INLINE bool read_items(Reader *r, const Type *type, size_t at, size_t tags_at, PyObject **place) {
    const Type *item = type->item;
    size_t count, tags, size = is_scalar(item) ? item->size : 4;
    if (!(at = buy_vector(r, at, size, &count))) return false;
    if (item->kind == UNION && (!(tags_at = buy_vector(r, tags_at, 1, &tags)) || tags != count))
        return false;
    if (!(*place = blank_tuple(count))) return false;
    PyObject **items = items_of(*place);
    if (!is_scalar(item))
        return !count || enter(r, (Frame){type->parts, items, items + count, at, tags_at});
    for (size_t i = 0; i < count; i++)
        if (!(items[i] = read_scalar(r, item, at + i * size))) return false;
    return true;
}

/* Only a union, or a list of them, has a use for `tag_at`. */
INLINE bool read_value(Reader *r, const Type *type, size_t at, size_t tag_at, PyObject **place) {
    if (is_scalar(type)) return (*place = read_scalar(r, type, at));
    if (is_chunk(type)) return (*place = read_chunk(r, type->kind, at));
    if (type->kind == ITEMS) return read_items(r, type, at, tag_at, place);
    if (type->kind == UNION) {
        const Part *variant = part_numbered(type, r->data[tag_at], r->lenient);
        if (unlikely(!variant)) return false;
        type = variant->type;
    }
    return read_table(r, type, at, place);
}

/* A union's tag and value are both there or both absent. */
INLINE bool find_field(const Reader *r, const Part *field, size_t *at, size_t *tag_at) {
    if (!find_slot(r, field->number, at)) return false;
    if (!has_tags(field->type)) return true;
    if (!find_slot(r, field->number - 1, tag_at)) return false;
    return (*tag_at && (field->type->kind == ITEMS || r->data[*tag_at])) == (*at != 0);
}

INLINE bool read_all(Reader *r) {
    for (;;) {
        Frame *frame = r->frame;
        const Part *next = frame->next;
        const Type *type = next->type;
        PyObject **place;
        size_t at, tag_at = 0;
        if (frame->end ? frame->parts == frame->end : type->kind == END) {
            if (frame->place) share_record(r->records, frame->place);
            if (pop(&r->stack, sizeof(Frame)) == r->stack.bottom) return true;
            r->frame--;
            continue;
        }
        if (frame->end) {
            place = frame->parts++;
            at = (frame->at += 4) - 4;
            tag_at = frame->guide++;
        } else {
            place = frame->parts + frame->next++->place;
            if (unlikely(!find_field(r, next, &at, &tag_at))) return false;
            if (!at) {
                if (unlikely(!(*place = Py_XNewRef(next->absent)))) return false;
                continue;
            }
        }
        if (unlikely(!read_value(r, type, at, tag_at, place))) return false;
    }
}

PyObject *read_flat(const Layout *layout, const uint8_t *data, size_t size, bool lenient) {
    size_t magic_size = layout->checks_magic ? layout->magic_size : 0;
    if (size < 4 + magic_size || memcmp(data + 4, layout->magic, magic_size)) return NULL;
    PyObject *root = NULL;
    Records records = {0};
    Leaves leaves = {0};
    Strings strings = {0};
    Reader r = {
        .layout = layout,
        .data = data,
        .size = size,
        .lenient = lenient,
        .allowance = layout->allowance + layout->allowance_per_byte * size,
        .strings = &strings,
        .records = &records,
        .leaves = &leaves,
    };
    if (!enter(&r, (Frame){layout->types->parts, &root, &root + 1}) || !read_all(&r))
        Py_CLEAR(root);
    PyMem_Free(r.stack.bottom);
    return root;
}

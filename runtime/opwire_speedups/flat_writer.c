/* Write a FlatBuffer, with the same bytes as the generated Python.
 *
 * Each table comes before what its fields refer to, and a reference is zero until then.
 */
#include "flat_values.h"
#include "flat_vtables.h"
#include "output.h"
#include "stack.h"

/* A table or a vector whose references are being given their targets. */
typedef struct {
    const Part *next;        /* in a vector, always the item */
    PyObject **parts, **end; /* `end` is NULL in a table */
    size_t at;               /* the table, or the next item's reference */
    size_t vtable;
} Frame;

/* What a slot holds. An absent one has no size and no alignment. */
typedef struct {
    uint64_t bits; /* of a scalar */
    uint32_t size, align;
} Cell;

/* The items of a vector, in the order of their keys. They are kept until the file is written. */
typedef struct Sorted {
    struct Sorted *next;
    PyObject *items[];
} Sorted;

typedef struct {
    const Layout *layout;
    Output out;
    Stack stack;
    Frame *frame; /* its top */
    Vtables vtables;
    Cell *cells; /* these two are for the table at hand, and large enough for any */
    uint16_t *vtable;
    Sorted *sorted;
} Writer;

INLINE char *file_of(const Writer *w) { return PyBytes_AS_STRING(w->out.bytes); }

INLINE size_t written(const Writer *w) { return w->out.at - file_of(w); }

INLINE bool enter(Writer *w, Frame inner) {
    w->frame = push(&w->stack, 1 + w->layout->max_frames, sizeof(Frame)); /* and the root's */
    if (likely(w->frame)) *w->frame = inner;
    return w->frame;
}

static bool put_zeros(Output *out, size_t size) {
    if (!reserve(out, size)) return false;
    out->at = (char *)memset(out->at, 0, size) + size;
    return true;
}

/* Point `reference` at the next position that is aligned after `head` bytes. Returns it,
 * with room for those and `size` more, or 0. */
INLINE size_t begin(Writer *w, size_t reference, size_t alignment, size_t head, size_t size) {
    size_t gap = -(written(w) + head) & (Py_MAX(alignment, 4) - 1);
    if (!(likely(gap <= 8) ? put_number(&w->out, 0, gap) : put_zeros(&w->out, gap))) return 0;
    size_t start = written(w);
    if (start + head + size >= INT32_MAX || !reserve(&w->out, head + size)) return 0;
    memcpy(file_of(w) + reference, &(uint32_t){start - reference}, 4);
    return start;
}

INLINE bool begin_vector(Writer *w, size_t reference, size_t count, size_t size, size_t alignment) {
    return begin(w, reference, alignment, 4, count * size) && put_number(&w->out, count, 4);
}

static bool write_bytes(Writer *w, const Type *type, PyObject *value, size_t reference) {
    Py_ssize_t size;
    const char *bytes = type->kind == STRING ? unbox_text(value, &size) : unbox_blob(value, &size);
    return bytes && begin(w, reference, type->align, 4, size) &&
           put_with_length(&w->out, bytes, size) && put_number(&w->out, 0, type->kind == STRING);
}

/* Put a scalar, a struct or an array into room that holds zeros. */
static bool fill(char *to, const Type *type, PyObject *value) {
    if (!value) return false;
    if (is_scalar(type)) {
        uint64_t bits;
        return unbox_flat_scalar(type, value, &bits) && memcpy(to, &bits, type->size);
    }
    if (type->kind == ITEMS) {
        PyObject **items;
        Py_ssize_t count;
        if (!unbox_items(type, value, &items, &count)) return false;
        for (Py_ssize_t i = 0; i < count; i++)
            if (!fill(to + i * type->item->size, type->item, items[i])) return false;
        return true;
    }
    if (!is_plain_instance(type, value)) return false;
    for (const Part *field = type->parts; field < type->parts + type->count; field++)
        if (!fill(to + field->number, field->type, fields_of(value)[field->index])) return false;
    return true;
}

static bool put_struct(Writer *w, const Type *type, PyObject *value) {
    return put_zeros(&w->out, type->size) && fill(w->out.at - type->size, type, value);
}

/* A merge sort, since equal keys keep their order. */
static bool sort(const Type *record, PyObject **items, PyObject **spare, size_t count) {
    size_t half = count / 2, left = 0, right = half;
    if (count < 2) return true;
    if (!sort(record, items, spare, half) || !sort(record, items + half, spare, count - half))
        return false;
    memcpy(spare, items, half * sizeof *items);
    while (left < half) {
        int order = right < count ? compare_records(record, spare[left], items[right]) : 0;
        if (order == UNFIT) return false;
        size_t next = left + right - half;
        items[next] = order > 0 ? items[right++] : spare[left++];
    }
    return true;
}

static PyObject **sorted(Writer *w, const Type *record, PyObject **items, size_t count) {
    Sorted *copy = PyMem_Malloc(sizeof *copy + (count + count / 2) * sizeof *items);
    if (!copy) return (PyObject **)PyErr_NoMemory();
    copy->next = w->sorted;
    w->sorted = copy;
    memcpy(copy->items, items, count * sizeof *items);
    return sort(record, copy->items, copy->items + count, count) ? copy->items : NULL;
}

INLINE bool unbox_tag(const Type *type, PyObject *value, uint64_t *bits) {
    const Part *variant = part_valued(type, Py_TYPE(value));
    if (variant) *bits = variant->number;
    return variant;
}

INLINE bool fill_cells(Cell *cells, const Part *field, PyObject *value) {
    const Type *type = field->type;
    Cell *cell = &cells[field->number];
    if (unlikely(!value)) return false;
    if (value == Py_None && field->absent == Py_None) return true;
    if (is_scalar(type)) {
        if (!unbox_flat_scalar(type, value, &cell->bits)) return false;
        bool is_default = field->has_absent_bits && cell->bits == field->absent_bits;
        cell->size = cell->align = is_default ? 0 : type->size;
        return true;
    }
    *cell = unlikely(is_struct(type)) ? (Cell){0, type->size, type->align} : (Cell){0, 4, 4};
    if (has_tags(type)) cell[-1].size = cell[-1].align = type->kind == ITEMS ? 4 : 1;
    return type->kind != UNION || unbox_tag(type, value, &cell[-1].bits);
}

INLINE size_t widest(size_t aligns) { return (size_t)1 << (63 - __builtin_clzll(aligns | 1)); }

/* Put the first `count` cells in order, widest first, and their offsets in `vtable`. */
INLINE void lay_out(const Cell *cells, size_t count, size_t aligns, uint16_t *vtable) {
    size_t end = 4;
    for (size_t slot = 0; slot < count; slot++) vtable[2 + slot] = 0;
    for (size_t align; aligns; aligns -= align) {
        align = widest(aligns);
        for (size_t slot = 0; slot < count; slot++)
            if (cells[slot].align == align)
                vtable[2 + slot] = (end += cells[slot].size) - cells[slot].size;
    }
    vtable[0] = 4 + 2 * count;
    vtable[1] = end;
}

INLINE void store(char *to, Cell cell) {
    switch (cell.size) { /* a constant size makes each copy one instruction */
    case 1: memcpy(to, &cell.bits, 1); break;
    case 2: memcpy(to, &cell.bits, 2); break;
    case 4: memcpy(to, &cell.bits, 4); break;
    case 8: memcpy(to, &cell.bits, 8); break;
    }
}

static bool write_table(Writer *w, const Type *type, PyObject *value, size_t reference) {
    if (!is_plain_instance(type, value)) return false;
    Cell *cells = memset(w->cells, 0, type->slots * sizeof(Cell));
    for (const Part *field = type->parts; field < type->parts + type->count; field++)
        if (!fill_cells(cells, field, fields_of(value)[field->index])) return false;
    size_t count = 0, aligns = 0; /* a bit for each alignment that occurs */
    for (size_t slot = 0; slot < type->slots; slot++) {
        if (cells[slot].size) count = slot + 1;
        aligns |= cells[slot].align;
    }
    lay_out(cells, count, aligns, w->vtable);
    const uint16_t *offsets = w->vtable + 2, size = w->vtable[1];

    size_t odd = written(w) % 2, next = written(w) + odd;
    size_t vtable = intern_vtable(&w->vtables, file_of(w), w->vtable, next);
    if (!vtable) return false;
    if (vtable == next && !(put_number(&w->out, 0, odd) && put_raw(&w->out, w->vtable, *w->vtable)))
        return false;

    size_t start = begin(w, reference, widest(aligns), 4, size - 4);
    if (!start) return false;
    char *table = w->out.at;
    memcpy(table, &(int32_t){start - vtable}, 4);
    for (size_t slot = 0; slot < count; slot++) store(table + offsets[slot], cells[slot]);
    for (const Part *field = type->parts; type->has_structs && field->type->kind != END; field++) {
        if (!is_struct(field->type) || !cells[field->number].size) continue;
        char *place = memset(table + offsets[field->number], 0, field->type->size);
        if (!fill(place, field->type, fields_of(value)[field->index])) return false;
    }
    w->out.at += size;
    return type->kind == UNIT ||
           enter(w, (Frame){type->parts, fields_of(value), NULL, start, vtable});
}

/* A variant that is a struct or a string. */
static bool write_other(Writer *w, const Type *type, PyObject *value, size_t reference) {
    if (!type->is_text)
        return begin(w, reference, type->align, 0, type->size) && put_struct(w, type, value);
    PyObject *text = is_instance(type, value) ? fields_of(value)[type->parts->index] : NULL;
    return text && write_bytes(w, type->parts->type, text, reference);
}

/* Anything but a list, or what lies in place. */
INLINE bool write_target(Writer *w, const Type *type, PyObject *value, size_t reference) {
    if (is_string_or_bytes(type)) return write_bytes(w, type, value, reference);
    if (type->kind != UNION) return write_table(w, type, value, reference);
    const Part *variant = part_valued(type, Py_TYPE(value));
    if (unlikely(!variant)) return false;
    type = variant->type;
    if (unlikely(type->size | type->is_text)) return write_other(w, type, value, reference);
    return write_table(w, type, value, reference);
}

/* Where a slot of the frame's table lies, if it is filled. */
INLINE size_t slot_at(const Writer *w, size_t slot) {
    uint16_t offset;
    memcpy(&offset, file_of(w) + w->frame->vtable + 4 + 2 * slot, 2);
    return w->frame->at + offset;
}

static bool write_items(Writer *w, const Part *field, PyObject *value) {
    const Type *item = field->type->item;
    PyObject **items;
    Py_ssize_t count;
    if (!unbox_items(field->type, value, &items, &count)) return false;
    if (unlikely(item->key) && !is_sorted(item, items, count) &&
        !(items = sorted(w, item, items, count)))
        return false;
    size_t align = field->type->align;
    if (unlikely(is_struct(item))) {
        if (!begin_vector(w, slot_at(w, field->number), count, item->size,
                          Py_MAX(align, (size_t)item->align)))
            return false;
        for (Py_ssize_t i = 0; i < count; i++)
            if (!put_struct(w, item, items[i])) return false;
        return true;
    }
    if (is_scalar(item) || item->kind == UNION) {
        if (!begin_vector(w, slot_at(w, field->number - !is_scalar(item)), count, item->size,
                          is_scalar(item) ? Py_MAX(align, (size_t)item->size) : 1))
            return false;
        for (Py_ssize_t i = 0; i < count; i++) {
            uint64_t bits;
            if (!(is_scalar(item) ? unbox_flat_scalar(item, items[i], &bits)
                                  : unbox_tag(item, items[i], &bits)) ||
                !put_number(&w->out, bits, item->size))
                return false;
        }
        if (is_scalar(item)) return true;
    }
    if (!begin_vector(w, slot_at(w, field->number), count, 4, align)) return false;
    size_t first = written(w);
    w->out.at += 4 * count; /* each reference is set when its target is reached */
    return !count || enter(w, (Frame){field->type->parts, items, items + count, first});
}

INLINE bool write_field(Writer *w, const Part *field) {
    PyObject *value = w->frame->parts[field->index];
    if (is_in_place(field->type) || (value == Py_None && field->absent == Py_None)) return true;
    if (field->type->kind == ITEMS) return write_items(w, field, value);
    return write_target(w, field->type, value, slot_at(w, field->number));
}

static bool write_all(Writer *w) {
    for (;;) {
        Frame *frame = w->frame;
        if (frame->end ? frame->parts == frame->end : frame->next->type->kind == END) {
            if (pop(&w->stack, sizeof(Frame)) == w->stack.bottom) return true;
            w->frame--;
        } else if (frame->end) {
            frame->at += 4;
            if (!write_target(w, frame->next->type, *frame->parts++, frame->at - 4)) return false;
        } else if (!write_field(w, frame->next++)) {
            return false;
        }
    }
}

PyObject *write_flat(const Layout *layout, PyObject *value, Py_ssize_t size_hint) {
    Writer w = {
        .layout = layout,
        .out = grow_output((Output){0}, size_hint),
        .cells = PyMem_New(Cell, layout->most_slots),
        .vtable = PyMem_New(uint16_t, 2 + layout->most_slots),
    };
    size_t start = 4 * layout->has_prefix;
    bool ok = w.out.bytes && w.cells && w.vtable && put_number(&w.out, 0, start + 4) &&
              put_raw(&w.out, layout->magic, layout->magic_size) &&
              enter(&w, (Frame){layout->types->parts, &value, &value + 1, start}) && write_all(&w);
    if (ok && start) memcpy(file_of(&w), &(uint32_t){written(&w) - 4}, 4);
    for (Sorted *next; w.sorted; w.sorted = next) {
        next = w.sorted->next;
        PyMem_Free(w.sorted);
    }
    PyMem_Free(w.cells);
    PyMem_Free(w.vtable);
    PyMem_Free(w.vtables.entries);
    PyMem_Free(w.stack.bottom);
    return finish(w.out, ok);
}

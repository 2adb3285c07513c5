/* Write a FlatBuffer, with the same bytes as the generated Python.
 *
 * Each table comes before what its fields refer to, and a reference is zero until then.
 */
#include "flat_vtables.h"
#include "output.h"
#include "stack.h"
#include "unbox.h"
#include "wires.h"

/* A table or a vector whose references are being given their targets. */
typedef struct {
    const Part *next;        /* in a vector, always the item */
    PyObject **parts, **end; /* `end` is NULL in a table */
    size_t at;               /* the table, or the next item's reference */
    size_t vtable;
} Frame;

/* What a slot holds. The size of an absent one is 0. */
typedef struct {
    uint64_t bits;
    size_t size;
} Cell;

typedef struct {
    const Layout *layout;
    Output out;
    Stack stack;
    Frame *frame; /* its top */
    Vtables vtables;
    Cell *cells; /* these two are for the table at hand, and large enough for any */
    uint16_t *vtable;
} Writer;

INLINE char *file_of(const Writer *w) { return PyBytes_AS_STRING(w->out.bytes); }

INLINE size_t written(const Writer *w) { return w->out.at - file_of(w); }

INLINE bool enter(Writer *w, Frame inner) {
    w->frame = push(&w->stack, 1 + w->layout->max_frames, sizeof(Frame)); /* and the root's */
    if (likely(w->frame)) *w->frame = inner;
    return w->frame;
}

/* Point `reference` at the next position whose fifth byte has this alignment. Returns it,
 * with room for four bytes and `size` more, or 0. */
INLINE size_t begin(Writer *w, size_t reference, size_t alignment, size_t size) {
    if (!put_number(&w->out, 0, -(written(w) + 4) & (Py_MAX(alignment, 4) - 1))) return 0;
    size_t start = written(w);
    if (start + 4 + size >= INT32_MAX || !reserve(&w->out, 4 + size)) return 0;
    memcpy(file_of(w) + reference, &(uint32_t){start - reference}, 4);
    return start;
}

INLINE bool begin_vector(Writer *w, size_t reference, size_t count, size_t item_size) {
    return begin(w, reference, item_size, count * item_size) && put_number(&w->out, count, 4);
}

static bool write_bytes(Writer *w, const Type *type, PyObject *value, size_t reference) {
    Py_ssize_t size;
    const char *bytes = unbox_bytes(type->kind, value, &size);
    return bytes && begin(w, reference, 1, size) && put_with_length(&w->out, bytes, size) &&
           put_number(&w->out, 0, type->kind == STRING);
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
        if (!unbox_scalar(type, value, &cell->bits)) return false;
        bool is_default = field->has_absent_bits && cell->bits == field->absent_bits;
        cell->size = is_default ? 0 : type->size;
        return true;
    }
    cell->size = 4;
    if (has_tags(type)) cell[-1].size = type->kind == ITEMS ? 4 : 1;
    return type->kind != UNION || unbox_tag(type, value, &cell[-1].bits);
}

/* Put the first `count` cells in order, widest first, and their offsets in `vtable`. */
INLINE void lay_out(const Cell *cells, size_t count, size_t sizes, uint16_t *vtable) {
    size_t end = 4;
    for (size_t slot = 0; slot < count; slot++) vtable[2 + slot] = 0;
    for (size_t size = 8; size; size /= 2)
        for (size_t slot = 0; sizes & size && slot < count; slot++)
            if (cells[slot].size == size) vtable[2 + slot] = (end += size) - size;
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
    if (!Py_IS_TYPE(value, type->kind == UNIT ? Py_TYPE(type->value) : (PyTypeObject *)type->value))
        return false;
    Cell *cells = memset(w->cells, 0, type->slots * sizeof(Cell));
    for (const Part *field = type->parts; field < type->parts + type->count; field++)
        if (!fill_cells(cells, field, fields_of(value)[field->index])) return false;
    size_t count = 0, sizes = 0; /* a bit for each size that occurs */
    for (size_t slot = 0; slot < type->slots; slot++) {
        if (cells[slot].size) count = slot + 1;
        sizes |= cells[slot].size;
    }
    lay_out(cells, count, sizes, w->vtable);
    const uint16_t *offsets = w->vtable + 2, size = w->vtable[1];

    size_t odd = written(w) % 2, next = written(w) + odd;
    size_t vtable = intern_vtable(&w->vtables, file_of(w), w->vtable, next);
    if (!vtable) return false;
    if (vtable == next && !(put_number(&w->out, 0, odd) && put_raw(&w->out, w->vtable, *w->vtable)))
        return false;

    size_t start = begin(w, reference, sizes & 8, size - 4);
    if (!start) return false;
    char *table = w->out.at;
    memcpy(table, &(int32_t){start - vtable}, 4);
    for (size_t slot = 0; slot < count; slot++) store(table + offsets[slot], cells[slot]);
    w->out.at += size;
    return type->kind == UNIT ||
           enter(w, (Frame){type->parts, fields_of(value), NULL, start, vtable});
}

/* Anything but a scalar or a list. */
INLINE bool write_target(Writer *w, const Type *type, PyObject *value, size_t reference) {
    if (is_string_or_bytes(type)) return write_bytes(w, type, value, reference);
    if (type->kind != UNION) return write_table(w, type, value, reference);
    const Part *variant = part_valued(type, Py_TYPE(value));
    return variant && write_table(w, variant->type, value, reference);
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
    if (is_scalar(item) || item->kind == UNION) {
        if (!begin_vector(w, slot_at(w, field->number - !is_scalar(item)), count, item->size))
            return false;
        for (Py_ssize_t i = 0; i < count; i++) {
            uint64_t bits;
            if (!(is_scalar(item) ? unbox_scalar(item, items[i], &bits)
                                  : unbox_tag(item, items[i], &bits)) ||
                !put_number(&w->out, bits, item->size))
                return false;
        }
        if (is_scalar(item)) return true;
    }
    if (!begin_vector(w, slot_at(w, field->number), count, 4)) return false;
    size_t first = written(w);
    w->out.at += 4 * count; /* each reference is set when its target is reached */
    return !count || enter(w, (Frame){field->type->parts, items, items + count, first});
}

INLINE bool write_field(Writer *w, const Part *field) {
    PyObject *value = w->frame->parts[field->index];
    if (is_scalar(field->type) || (value == Py_None && field->absent == Py_None)) return true;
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
    bool ok = w.out.bytes && w.cells && w.vtable && put_number(&w.out, 0, 4) &&
              put_raw(&w.out, layout->magic, layout->magic_size) &&
              enter(&w, (Frame){layout->types->parts, &value, &value + 1}) && write_all(&w);
    PyMem_Free(w.cells);
    PyMem_Free(w.vtable);
    PyMem_Free(w.vtables.entries);
    PyMem_Free(w.stack.bottom);
    return finish(w.out, ok);
}

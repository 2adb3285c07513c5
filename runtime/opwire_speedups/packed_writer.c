/* Write the packed wire. */
#include "fit.h"
#include "output.h"
#include "stack.h"
#include "wires.h"

/* A record or a sequence that is being written. A sequence is a record of one field that moves on
 * by an item at each END, until it has stood at the `last`. */
typedef struct {
    const Part *next;
    PyObject **parts, **last;
} Frame;

typedef struct {
    Output out;
    Frame frame;
    Stack stack;
    Py_ssize_t max_frames;
    Py_ssize_t empty_items; /* how many more are allowed */
} Writer;

INLINE bool enter(Writer *w, const Type *type, PyObject **first, PyObject **last) {
    Frame *outer = push(&w->stack, w->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    *outer = w->frame;
    w->frame = (Frame){type->parts, first, last};
    return true;
}

INLINE bool write_chunk(Output *out, Kind kind, PyObject *value) {
    Py_ssize_t size;
    const char *bytes = fit_bytes(kind, value, &size);
    return likely(bytes) && put_chunk(out, bytes, size);
}

INLINE bool write_items(Writer *w, const Type *type, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (unlikely(!fit_items(type, value, &items, &count))) return false;
    if (likely(type->length < 0) && !put_number(&w->out, count, 4)) return false;
    if (type->item->kind == STRING) { /* the commonest list is worth its own loop */
        for (; count; count--)
            if (unlikely(!write_chunk(&w->out, STRING, *items++))) return false;
        return true;
    }
    if (type->is_empty && (w->empty_items -= count) < 0) return false;
    return !count || enter(w, type, items, items + count - 1);
}

/* From the end of a record in a list straight into the next, if there is one that fits. */
INLINE bool to_next_record(Writer *w) {
    Frame *list = (Frame *)w->stack.top - 1;
    if (list->parts == list->last) return false;
    const Type *type = list->next[-1].type;
    if (type->kind != RECORD || !Py_IS_TYPE(list->parts[1], (PyTypeObject *)type->value))
        return false;
    PyObject **slots = slots_of(*++list->parts);
    w->frame = (Frame){type->parts, slots, slots};
    return true;
}

INLINE bool write_all(Writer *w) {
    Output *out = &w->out;
    Frame *frame = &w->frame;
    for (;;) {
        const Type *type = frame->next->type;
        PyObject *value = frame->parts[frame->next++->place];
        uint64_t bits;
        if (unlikely(!value)) return false;
    dispatch:
        /* A case either leaves `bits` for the end of the loop to write, or continues. */
        switch (type->kind) {
        case UNSIGNED:
            if (unlikely(!fit_unsigned(type, value, &bits))) return false;
            break;
        case SIGNED:
            if (unlikely(!fit_signed(type, value, &bits))) return false;
            break;
        case FLOAT:
            if (unlikely(!fit_float(type, value, &bits))) return false;
            break;
        case BOOL:
            if (unlikely(!fit_bool(value, &bits))) return false;
            break;
        case ENUM:
            if (unlikely(!fit_member(type, value, &bits))) return false;
            break;
        case UNUSED: bits = type->bits; break;
        case STRING:
        case BYTES:
            if (unlikely(!write_chunk(out, type->kind, value))) return false;
            continue;
        case ITEMS:
            if (unlikely(!write_items(w, type, value))) return false;
            continue;
        case UNIT:
            if (unlikely(!Py_IS_TYPE(value, Py_TYPE(type->value)))) return false;
            continue;
        case OPTIONAL:
            bits = !is_none(type, value);
            if (!put_number(out, bits, 1)) return false;
            if (!bits) continue;
            type = type->item;
            goto dispatch;
        case UNION: {
            const Part *variant = part_valued(type, Py_TYPE(value));
            if (unlikely(!variant) || !put_number(out, variant->number, type->size)) return false;
            if ((type = variant->type)->kind == UNIT) continue;
        } /* fall through */
        case RECORD:
            if (unlikely(!Py_IS_TYPE(value, (PyTypeObject *)type->value)) ||
                !enter(w, type, slots_of(value), slots_of(value)))
                return false;
            continue;
        case END:
            if (frame->parts != frame->last) {
                frame->parts++;
                frame->next -= 2;
            } else if (w->stack.top == w->stack.bottom) {
                return true;
            } else if (!to_next_record(w)) {
                *frame = *(Frame *)pop(&w->stack, sizeof(Frame));
            }
            continue;
        default: __builtin_unreachable();
        }
        if (!put_number(out, bits, type->size)) return false;
    }
}

PyObject *write_packed(const Layout *layout, PyObject *value, Py_ssize_t likely_size) {
    Writer w = {
        .out = grown((Output){0}, likely_size),
        .frame = {layout->types->parts, &value, &value},
        .max_frames = layout->max_frames,
        .empty_items = layout->max_empty_items,
    };
    bool went_well = w.out.bytes && put_raw(&w.out, layout->magic, layout->magic_size) &&
                     put_number(&w.out, layout->newest, layout->version_size) && write_all(&w);
    PyMem_Free(w.stack.bottom);
    return finish(w.out, went_well);
}

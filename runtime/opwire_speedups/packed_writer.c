/* Write the packed wire. */
#include "output.h"
#include "stack.h"
#include "unbox.h"
#include "wires.h"

/* A record or a sequence that is being written. A sequence is walked as a record of one field,
 * whose `parts` advances by an item at each END, up to `last`. */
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

INLINE bool write_bytes(Output *out, Kind kind, PyObject *value) {
    Py_ssize_t size;
    const char *bytes = unbox_bytes(kind, value, &size);
    return likely(bytes) && put_with_length(out, bytes, size);
}

INLINE bool write_items(Writer *w, const Type *type, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (unlikely(!unbox_items(type, value, &items, &count))) return false;
    if (likely(type->length < 0) && !put_number(&w->out, count, 4)) return false;
    if (type->item->kind == STRING) { /* the commonest list is worth its own loop */
        for (; count; count--)
            if (unlikely(!write_bytes(&w->out, STRING, *items++))) return false;
        return true;
    }
    if (type->is_empty && (w->empty_items -= count) < 0) return false;
    return !count || enter(w, type, items, items + count - 1);
}

/* From the end of a record in a list straight into the next, if that is of the right class. */
INLINE bool to_next_record(Writer *w) {
    Frame *list = (Frame *)w->stack.top - 1;
    if (list->parts == list->last) return false;
    const Type *type = list->next[-1].type;
    if (type->kind != RECORD || !Py_IS_TYPE(list->parts[1], (PyTypeObject *)type->value))
        return false;
    PyObject **fields = fields_of(*++list->parts);
    w->frame = (Frame){type->parts, fields, fields};
    return true;
}

INLINE bool write_all(Writer *w) {
    Output *out = &w->out;
    Frame *frame = &w->frame;
    for (;;) {
        const Part *part = frame->next++;
        const Type *type = part->type;
        PyObject *value = part->index < 0 ? Py_None : frame->parts[part->index];
        uint64_t bits;
        if (unlikely(!value)) return false;
    dispatch:
        /* A case either leaves `bits` for the end of the loop to write, or continues. */
        switch (type->kind) {
        case UNSIGNED:
            if (unlikely(!unbox_unsigned(type, value, &bits))) return false;
            break;
        case SIGNED:
            if (unlikely(!unbox_signed(type, value, &bits))) return false;
            break;
        case FLOAT:
            if (unlikely(!unbox_float(type, value, &bits))) return false;
            break;
        case BOOL:
            if (unlikely(!unbox_bool(value, &bits))) return false;
            break;
        case ENUM:
            if (unlikely(!unbox_member(type, value, &bits))) return false;
            break;
        case UNUSED: bits = type->bits; break;
        case STRING:
        case BYTES:
            if (unlikely(!write_bytes(out, type->kind, value))) return false;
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
                !enter(w, type, fields_of(value), fields_of(value)))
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

PyObject *write_packed(const Layout *layout, PyObject *value, Py_ssize_t size_hint) {
    Writer w = {
        .out = grow_output((Output){0}, size_hint),
        .frame = {layout->types->parts, &value, &value},
        .max_frames = layout->max_frames,
        .empty_items = layout->max_empty_items,
    };
    bool ok = w.out.bytes && put_raw(&w.out, layout->magic, layout->magic_size) &&
              put_number(&w.out, layout->newest, layout->version_size) && write_all(&w);
    PyMem_Free(w.stack.bottom);
    return finish(w.out, ok);
}

/* Write the packed wire. */
#include "packed_output.h"
#include "same.h"
#include "wires.h"

INLINE bool enter(Writer *w, const Type *type, PyObject **first, PyObject **last) {
    Frame *outer = push(&w->stack, w->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    *outer = w->frame;
    w->frame = (Frame){type->parts, first, last};
    return true;
}

INLINE bool write_items(Writer *w, const Type *type, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (unlikely(!unbox_items(type, value, &items, &count))) return false;
    if (likely(type->length < 0) && !write_length(w, type, count)) return false;
    if (type->item->kind == STRING) { /* the commonest list is worth its own loop */
        for (; count; count--)
            if (unlikely(!write_bytes(w, type->item, STRING, *items++))) return false;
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

INLINE void leave(Writer *w) { w->frame = *(Frame *)pop(&w->stack, sizeof(Frame)); }

INLINE bool open_sized(Writer *w, const Type *type, PyObject **slot) {
    Py_ssize_t *offset = push(&w->marks, w->max_frames, sizeof *offset);
    if (offset) *offset = offset_of(&w->out);
    return offset && write_number(w, type->prefix, 0) && enter(w, type, slot, slot);
}

INLINE bool open_map(Writer *w, const Type *type, PyObject *value) {
    if (!PyDict_CheckExact(value) && !Py_IS_TYPE(value, (PyTypeObject *)type->value)) return false;
    if (!w->pairs && !(w->pairs = PyList_New(0))) return false;
    /* Boxed, so that its place stays put while `pairs` grows. */
    PyObject *box = Py_BuildValue("(N)", PyDict_Items(value));
    bool is_kept = box && !PyList_Append(w->pairs, box);
    Py_XDECREF(box);
    return is_kept && enter(w, type, PySequence_Fast_ITEMS(box), PySequence_Fast_ITEMS(box));
}

/* One place, for an OPEN and for its twin. */
INLINE PyObject **terminator_of(const Type *list) {
    return (PyObject **)&list->parts[1].type->value;
}

/* After an item of a list without a count: on to the next, to the terminator, or out. */
INLINE void continue_list(Writer *w, const Type *type) {
    PyObject **terminator = terminator_of(type);
    if (w->frame.parts != w->frame.last)
        w->frame = (Frame){type->parts, w->frame.parts + 1, w->frame.last};
    else if (type->extent == TO_LAST && w->frame.last != terminator)
        w->frame = (Frame){type->parts, terminator, terminator};
    else
        leave(w);
}

INLINE bool open_list(Writer *w, const Type *type, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (!unbox_items(type, value, &items, &count)) return false;
    for (Py_ssize_t i = 0; type->extent == TO_LAST && i < count; i++)
        if (Py_IS_TYPE(items[i], Py_TYPE(type->value))) return false;
    if (count) return enter(w, type, items, items + count - 1);
    PyObject **terminator = terminator_of(type);
    return type->extent != TO_LAST || enter(w, type, terminator, terminator);
}

/* The kinds that no plain layout has. */
INLINE bool write_other(Writer *w, const Type *type, PyObject **slot, PyObject *value) {
    uint64_t bits;
    switch (type->kind) {
    case WIDE: return write_wide(w, type, value);
    case HALF: return unbox_half(value, &bits) && write_number(w, type, bits);
    case BFLOAT: return unbox_bfloat(value, &bits) && write_number(w, type, bits);
    case BITS: return write_bit_field(w, type, value);
    case COUNT:
    case SAME_COUNT: return write_count(w, type, value);
    case ALIGN: return write_padding(w, type);
    case OMITTED: return is_default(value, type->value);
    case TRAILING: return is_none(type, value) || enter(w, type, slot, slot);
    case PAIR:
        return PyTuple_CheckExact(value) && PyTuple_GET_SIZE(value) == 2 &&
               enter(w, type, PySequence_Fast_ITEMS(value), PySequence_Fast_ITEMS(value));
    case MAP: return open_map(w, type, value);
    case MAP_END: return leave(w), true;
    case SIZED: return open_sized(w, type, slot);
    case SIZED_END:
        return leave(w), write_size(w, type, *(Py_ssize_t *)pop(&w->marks, sizeof(Py_ssize_t)));
    case OPEN: return open_list(w, type, value);
    case OPEN_END: return continue_list(w, type), true;
    default: __builtin_unreachable();
    }
}

/* Whether a value is of the union's class for unlisted tags, and has such a tag. */
INLINE bool is_unlisted(const Type *type, PyObject *value) {
    const Type *record = type->item;
    if (record->kind != RECORD || !Py_IS_TYPE(value, (PyTypeObject *)record->value)) return false;
    PyObject *tag = record->parts->index < 0 ? NULL : fields_of(value)[record->parts->index];
    uint64_t bits;
    return tag && unbox_scalar(type->prefix, tag, &bits) && !part_numbered(type, bits, false);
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
            if (unlikely(!write_bytes(w, type, type->kind, value))) return false;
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
            if (unlikely(!variant)) {
                if (!is_unlisted(type, value)) return false;
                type = type->item;
                goto dispatch;
            }
            if (!write_number(w, type, variant->number)) return false;
            if ((type = variant->type)->kind == UNIT) continue;
            if (!w->is_plain && type->kind == SIZED) goto dispatch;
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
                leave(w);
            }
            continue;
        default:
            if (w->is_plain) __builtin_unreachable();
            if (!write_other(w, type, frame->parts + part->index, value)) return false;
            continue;
        }
        if (!write_number(w, type, bits)) return false;
    }
}

INLINE PyObject *write_file(const Layout *layout, PyObject *value, Py_ssize_t size_hint,
                            bool is_plain) {
    Writer w = {
        .is_plain = is_plain,
        .out = grow_output((Output){0}, size_hint),
        .frame = {layout->types->parts, &value, &value},
        .max_frames = layout->max_frames,
        .empty_items = layout->max_empty_items,
    };
    bool ok = w.out.bytes && put_raw(&w.out, layout->magic, layout->magic_size) &&
              (!layout->version || write_number(&w, layout->version, layout->newest)) &&
              write_all(&w);
    PyMem_Free(w.stack.bottom);
    PyMem_Free(w.marks.bottom);
    Py_XDECREF(w.pairs);
    return finish(w.out, ok);
}

/* A map's pairs are new objects. A collection that they started could run a finalizer, and that
 * could change a list that is being written. */
static __attribute__((noinline)) PyObject *write_any(const Layout *layout, PyObject *value,
                                                     Py_ssize_t size_hint) {
    int was_collecting = PyGC_Disable();
    PyObject *data = write_file(layout, value, size_hint, false);
    if (was_collecting) PyGC_Enable();
    return data;
}

PyObject *write_packed(const Layout *layout, PyObject *value, Py_ssize_t size_hint) {
    return layout->is_plain ? write_file(layout, value, size_hint, true)
                            : write_any(layout, value, size_hint);
}

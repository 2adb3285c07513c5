/* Read the packed wire.
 *
 * A record or a tuple is put in its parent before it is filled. So at any moment the root owns
 * all that has been made, and releasing it is the only cleaning up there is.
 */
#include "packed_input.h"
#include "wires.h"

#define FIRST_ROOM 4 /* items, in a list without a count */

INLINE bool enter(Reader *r, const Type *type, PyObject **first, PyObject **last) {
    Frame *outer = push(&r->stack, r->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    *outer = r->frame;
    r->frame = (Frame){type->parts, first, last};
    return true;
}

INLINE bool mark(Reader *r, const void *place) {
    const void **top = push(&r->marks, r->max_frames, sizeof place);
    if (top) *top = place;
    return top;
}

INLINE void *last_mark(const Reader *r) { return ((void **)r->marks.top)[-1]; }

INLINE bool read_items(Reader *r, const Type *type, PyObject **target) {
    uint64_t count = type->length;
    if (type->length < 0 && !take_length(r, type, target, &count)) return false;
    /* A false count cannot claim much memory: all open lists together must fit in what is left. */
    if (unlikely(type->is_empty ? (r->empty_items -= count) < 0
                                : (Py_ssize_t)count >
                                      (r->is_plain ? r->end : r->file_end) - r->at - r->pending))
        return false;
    if (unlikely(!(*target = make_tuple(count)))) return false;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    if (type->item->kind != STRING && count) {
        r->pending += type->is_empty ? 0 : count - 1;
        return enter(r, type, items, items + count - 1);
    }
    for (; count; count--) /* the commonest list is worth its own loop */
        if (unlikely(!read_bytes(r, type->item, STRING, items++))) return false;
    return true;
}

INLINE bool read_record(Reader *r, const Type *type, PyObject **target) {
    size_t left = r->end - r->at;
    CachedRecord *seen = NULL;
    if (type->is_shareable && left >= 16) {
        uint64_t hash = scramble(scramble(load(r->at, 8) + (uintptr_t)type) ^ load(r->at + 8, 8));
        seen = &r->records[hash >> (64 - RECORD_BITS)];
        if (seen->value && Py_IS_TYPE(seen->value, (PyTypeObject *)type->value) &&
            seen->size <= left && same_bytes(seen->start, r->at, seen->size)) {
            r->at += seen->size;
            return (*target = Py_NewRef(seen->value));
        }
    }
    if (unlikely(!(*target = make_record(type)))) return false;
    if (seen) *(r->unfinished = seen) = (CachedRecord){*target, r->at};
    return enter(r, type, fields_of(*target), fields_of(*target));
}

/* At an END: on to the next item, or back to the outer frame. False where there is none. */
INLINE bool advance(Reader *r) {
    Frame *frame = &r->frame;
    if (frame->parts != frame->last) {
        frame->parts++;
        frame->next -= 2;
        r->pending--;
        return true;
    }
    if (r->unfinished && frame->parts == fields_of(r->unfinished->value)) {
        r->unfinished->size = r->at - r->unfinished->start;
        r->unfinished = NULL;
    }
    const Frame *outer = pop(&r->stack, sizeof(Frame));
    if (outer) *frame = *outer;
    return outer;
}

INLINE bool open_sized(Reader *r, const Type *type, PyObject **target) {
    uint64_t size;
    if (!take_prefix(r, type, &size) || size < (uint64_t)type->plus ||
        (size -= type->plus) > (uint64_t)(r->end - r->at) / type->unit || !mark(r, r->end))
        return false;
    r->end = r->at + size * type->unit;
    return enter(r, type, target, target);
}

/* Before each item of a list without a count, and after the last. Its tuple has spare room. */
INLINE bool continue_list(Reader *r, const Type *type, Py_ssize_t count) {
    PyObject **tuple = last_mark(r);
    bool is_over =
        type->extent == TO_REST
            ? r->at == r->end
            : count && Py_IS_TYPE(PyTuple_GET_ITEM(*tuple, count - 1), Py_TYPE(type->value));
    if (is_over) {
        pop(&r->marks, sizeof(void *));
        return resize_tuple(tuple, count - (type->extent != TO_REST)) && advance(r);
    }
    if (count == PyTuple_GET_SIZE(*tuple) && !resize_tuple(tuple, 2 * count)) return false;
    PyObject **item = PySequence_Fast_ITEMS(*tuple) + count;
    r->frame = (Frame){type->parts, item, item};
    return true;
}

INLINE bool close_map(const Type *type, PyObject **target) {
    Py_ssize_t count = PyTuple_GET_SIZE(*target);
    Py_SETREF(*target, PyObject_CallOneArg(type->value, *target));
    return *target && PyDict_GET_SIZE(*target) == count; /* or else a key is repeated */
}

/* The kinds that no plain layout has. */
INLINE bool read_other(Reader *r, const Type *type, PyObject **target) {
    uint64_t bits;
    switch (type->kind) {
    case WIDE: return read_wide(r, type, target);
    case HALF: return take_number(r, type, &bits) && (*target = make_half(bits));
    case BFLOAT: return take_number(r, type, &bits) && (*target = make_single(bits << 16));
    case BITS: return read_bit_field(r, type, target);
    case COUNT:
        if (!take_prefix(r, type, &r->word)) return false;
        /* fall through */
    case SAME_COUNT: return !*target && (*target = PyLong_FromSsize_t(r->word));
    case ALIGN: return skip_padding(r, type);
    case TRAILING:
        if (r->at != r->end) return enter(r, type, target, target);
        /* fall through */
    case OMITTED: return (*target = Py_NewRef(type->value));
    case PAIR:
        if (!(*target = make_tuple(2))) return false;
        target = PySequence_Fast_ITEMS(*target);
        /* fall through */
    case MAP: return enter(r, type, target, target);
    case MAP_END: return close_map(type, target) && advance(r);
    case SIZED: return open_sized(r, type, target);
    case SIZED_END:
        if (r->at != r->end) return false;
        r->end = last_mark(r);
        pop(&r->marks, sizeof(void *));
        return advance(r);
    case OPEN:
        return (*target = make_tuple(FIRST_ROOM)) && mark(r, target) &&
               enter(r, type, target, target) && continue_list(r, type, 0);
    case OPEN_END:
        return continue_list(r, type,
                             target + 1 - PySequence_Fast_ITEMS(*(PyObject **)last_mark(r)));
    default: __builtin_unreachable();
    }
}

INLINE bool read_all(Reader *r) {
    for (;;) {
        const Type *type = r->frame.next->type;
        PyObject **target = r->frame.parts + r->frame.next++->index;
        uint64_t bits;
    dispatch:
        /* A case either fills `target` for the end of the loop to check, or continues. */
        switch (type->kind) {
        case UNSIGNED:
            if (take_number(r, type, &bits)) *target = make_unsigned(type, bits);
            break;
        case SIGNED:
            if (take_number(r, type, &bits)) *target = make_signed(type, bits);
            break;
        case FLOAT:
            if (take_number(r, type, &bits)) *target = make_float(type, bits);
            break;
        case BOOL:
            if (take(r, 1, &bits)) *target = make_bool(bits, r->lenient);
            break;
        case ENUM:
            if (take_number(r, type, &bits)) *target = make_member(type, bits, r->lenient);
            break;
        case STRING:
        case BYTES:
            if (unlikely(!read_bytes(r, type, type->kind, target))) return false;
            continue;
        case UNIT: *target = Py_NewRef(type->value); break;
        case UNUSED:
            if (!take_number(r, type, &bits) || (bits != type->bits && !r->lenient)) return false;
            continue;
        case OPTIONAL:
            if (!take(r, 1, &bits) || (bits > 1 && !r->lenient)) return false;
            if (!bits) {
                *target = Py_NewRef(type->value);
                continue;
            }
            type = type->item;
            goto dispatch;
        case UNION: {
            const uint8_t *tag = r->at;
            if (!take_number(r, type, &bits)) return false;
            const Part *variant = part_numbered(type, bits, r->lenient);
            if (likely(variant)) {
                type = variant->type;
                goto dispatch;
            }
            if ((type = type->item)->kind != RECORD) return false;
            r->at = tag; /* which is that record's first field */
        } /* fall through */
        case RECORD:
            if (unlikely(!read_record(r, type, target))) return false;
            continue;
        case ITEMS:
            if (unlikely(!read_items(r, type, target))) return false;
            continue;
        case END:
            if (!advance(r)) return r->at == r->end;
            continue;
        default:
            if (r->is_plain) __builtin_unreachable();
            if (!read_other(r, type, target)) return false;
            continue;
        }
        if (unlikely(!*target)) return false;
    }
}

INLINE bool read_head(Reader *r, const Layout *layout) {
    if (r->end - r->at < layout->magic_size || memcmp(r->at, layout->magic, layout->magic_size))
        return false;
    r->at += layout->magic_size;
    uint64_t version;
    return !layout->version || (take_number(r, layout->version, &version) &&
                                version >= layout->oldest && version <= layout->newest);
}

INLINE PyObject *read_file(const Layout *layout, const uint8_t *data, size_t size, bool lenient,
                           bool is_plain) {
    PyObject *root = NULL;
    Strings strings = {0};
    CachedRecord records[1 << RECORD_BITS] = {0};
    Reader r = {
        .is_plain = is_plain,
        .start = data,
        .at = data,
        .end = data + size,
        .file_end = data + size,
        .lenient = lenient,
        .may_be_overlong = lenient || layout->overlong,
        .frame = {layout->types->parts, &root, &root},
        .max_frames = layout->max_frames,
        .empty_items = layout->max_empty_items,
        .strings = &strings,
        .records = records,
    };
    if (!read_head(&r, layout) || !read_all(&r)) Py_CLEAR(root);
    PyMem_Free(r.stack.bottom);
    PyMem_Free(r.marks.bottom);
    return root;
}

static __attribute__((noinline)) PyObject *read_any(const Layout *layout, const uint8_t *data,
                                                    size_t size, bool lenient) {
    return read_file(layout, data, size, lenient, false);
}

PyObject *read_packed(const Layout *layout, const uint8_t *data, size_t size, bool lenient) {
    return layout->is_plain ? read_file(layout, data, size, lenient, true)
                            : read_any(layout, data, size, lenient);
}

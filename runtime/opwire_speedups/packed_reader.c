/* Read the packed wire.
 *
 * A record or a tuple is put in its parent before it is filled. So at any moment the root owns
 * all that has been made, and releasing it is the only cleaning up there is.
 */
#include "make.h"
#include "stack.h"
#include "wires.h"

#define RECORD_BITS 6

/* A recent record, and its bytes. Where the same bytes come again the record is reused, so that
 * the layers of a model share their ops. */
typedef struct {
    PyObject *value;
    const uint8_t *start;
    size_t size;
} CachedRecord;

/* A record or a tuple that is being filled. A tuple is walked as a record of one field, whose
 * `parts` advances by an item at each END, up to `last`. */
typedef struct {
    const Part *next;
    PyObject **parts, **last;
} Frame;

typedef struct {
    const uint8_t *at, *end;
    bool lenient;
    Frame frame;
    Stack stack;
    Py_ssize_t max_frames;
    Py_ssize_t pending;     /* items that a tuple has room for, and that are not yet begun */
    Py_ssize_t empty_items; /* how many more are allowed */
    Strings *strings;
    CachedRecord *records, *unfinished;
} Reader;

INLINE bool take(Reader *r, int size, uint64_t *bits) {
    if (unlikely(r->end - r->at < size)) return false;
    *bits = load(r->at, size);
    r->at += size;
    return true;
}

INLINE bool take_number(Reader *r, const Type *type, uint64_t *bits) {
    if (unlikely(r->end - r->at < type->size)) return false;
    *bits = load_number(type, r->at, r->end - r->at);
    r->at += type->size;
    return true;
}

INLINE bool enter(Reader *r, const Type *type, PyObject **first, PyObject **last) {
    Frame *outer = push(&r->stack, r->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    *outer = r->frame;
    r->frame = (Frame){type->parts, first, last};
    return true;
}

INLINE PyObject *read_bytes(Reader *r, Kind kind) {
    uint64_t size;
    if (!take(r, 4, &size) || unlikely(size > (uint64_t)(r->end - r->at))) return NULL;
    const uint8_t *start = r->at;
    r->at += size;
    return kind == STRING ? make_string(r->strings, start, size)
                          : PyBytes_FromStringAndSize((const char *)start, size);
}

INLINE bool read_items(Reader *r, const Type *type, PyObject **target) {
    uint64_t count = type->length;
    if (type->length < 0 && !take(r, 4, &count)) return false;
    /* A false count cannot claim much memory: all open lists together must fit in what is left. */
    if (unlikely(type->is_empty ? (r->empty_items -= count) < 0
                                : (Py_ssize_t)count + r->pending > r->end - r->at))
        return false;
    if (unlikely(!(*target = make_tuple(count)))) return false;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    if (type->item->kind != STRING && count) {
        r->pending += type->is_empty ? 0 : count - 1;
        return enter(r, type, items, items + count - 1);
    }
    for (; count; count--) /* the commonest list is worth its own loop */
        if (unlikely(!(*items++ = read_bytes(r, STRING)))) return false;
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
        case BYTES: *target = read_bytes(r, type->kind); break;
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
            if (!take_number(r, type, &bits)) return false;
            const Part *variant = part_numbered(type, bits, r->lenient);
            if (unlikely(!variant)) return false;
            type = variant->type;
            goto dispatch;
        }
        case RECORD:
            if (unlikely(!read_record(r, type, target))) return false;
            continue;
        case ITEMS:
            if (unlikely(!read_items(r, type, target))) return false;
            continue;
        case END:
            if (!advance(r)) return r->at == r->end;
            continue;
        default: __builtin_unreachable();
        }
        if (unlikely(!*target)) return false;
    }
}

INLINE bool read_head(Reader *r, const Layout *layout) {
    if (r->end - r->at < layout->magic_size || memcmp(r->at, layout->magic, layout->magic_size))
        return false;
    r->at += layout->magic_size;
    uint64_t version;
    return take(r, layout->version_size, &version) && version >= layout->oldest &&
           version <= layout->newest;
}

PyObject *read_packed(const Layout *layout, const uint8_t *data, size_t size, bool lenient) {
    PyObject *root = NULL;
    Strings strings = {0};
    CachedRecord records[1 << RECORD_BITS] = {0};
    Reader r = {
        .at = data,
        .end = data + size,
        .lenient = lenient,
        .frame = {layout->types->parts, &root, &root},
        .max_frames = layout->max_frames,
        .empty_items = layout->max_empty_items,
        .strings = &strings,
        .records = records,
    };
    if (!read_head(&r, layout) || !read_all(&r)) Py_CLEAR(root);
    PyMem_Free(r.stack.bottom);
    return root;
}

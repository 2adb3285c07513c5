/* The state of the packed wire's writer, and how it puts numbers, lengths and strings. */
#pragma once

#include "encodings.h"
#include "output.h"
#include "stack.h"
#include "unbox.h"

/* A record or a tuple that is being walked. A tuple is walked as a record of one field, whose
 * `parts` advances by an item at each END, up to `last`. */
typedef struct {
    const Part *next;
    PyObject **parts, **last;
} Frame;

typedef struct {
    bool is_plain; /* a constant, as in Layout, so that each case gets its own machine code */
    Output out;
    Frame frame;
    Stack stack;
    Stack marks; /* for each open SIZED, the offset of its size */
    Py_ssize_t max_frames;
    Py_ssize_t empty_items; /* how many more are allowed */
    uint64_t word;          /* the last count, or the bit fields so far */
    PyObject *pairs;        /* a list that owns the items of each map */
} Writer;

INLINE Py_ssize_t offset_of(const Output *out) { return out->at - PyBytes_AS_STRING(out->bytes); }

INLINE bool write_number(Writer *w, const Type *type, uint64_t bits) {
    if (w->is_plain || type->encoding == LITTLE) return put_number(&w->out, bits, type->size);
    if (!reserve(&w->out, LONGEST_NUMBER)) return false;
    w->out.at += spell_number(type, bits, w->out.at);
    return true;
}

INLINE bool write_length(Writer *w, const Type *type, uint64_t length) {
    if (w->is_plain || type->extent == BY_U32)
        return length <= UINT32_MAX && put_number(&w->out, length, 4);
    return type->extent != BY_PREFIX ||
           (length <= longest(type->prefix) && write_number(w, type->prefix, length));
}

INLINE bool write_bytes(Writer *w, const Type *type, Kind kind, PyObject *value) {
    Py_ssize_t size;
    const char *bytes = unbox_bytes(kind, value, &size);
    if (unlikely(!bytes)) return false;
    if (w->is_plain) return put_with_length(&w->out, bytes, size);
    if (type->extent == TO_NUL) return !memchr(bytes, 0, size) && put_raw(&w->out, bytes, size + 1);
    return write_length(w, type, size) && put_raw(&w->out, bytes, size);
}

/* `value` is a field that it counts, whose type is checked when its own turn comes. */
INLINE bool write_count(Writer *w, const Type *type, PyObject *value) {
    Py_ssize_t count;
    if (PyDict_Check(value))
        count = PyDict_GET_SIZE(value);
    else if (PyTuple_CheckExact(value) || PyList_CheckExact(value))
        count = PySequence_Fast_GET_SIZE(value);
    else if (!unbox_bytes(PyUnicode_Check(value) ? STRING : BYTES, value, &count))
        return false;
    if (type->kind == SAME_COUNT) return w->word == (uint64_t)count;
    return write_length(w, type, w->word = count);
}

INLINE bool write_wide(Writer *w, const Type *type, PyObject *value) {
    uint64_t upper, lower;
    if (!unbox_wide(type->item, value, &upper, &lower)) return false;
    bool is_big = type->item->encoding == BIG;
    return write_number(w, type->item, is_big ? upper : lower) &&
           write_number(w, type->item, is_big ? lower : upper);
}

INLINE bool write_bit_field(Writer *w, const Type *type, PyObject *value) {
    uint64_t bits;
    if (!unbox_scalar(type->item, value, &bits)) return false;
    uint64_t kept = bits & type->mask;
    if (bits != (type->item->kind == SIGNED ? (uint64_t)sign_extended(kept, type->width) : kept))
        return false;
    w->word = (type->shift ? w->word : 0) | kept << type->shift;
    return type->shift + type->width < type->length || write_number(w, type->prefix, w->word);
}

INLINE bool write_padding(Writer *w, const Type *type) {
    while (offset_of(&w->out) % type->unit)
        if (!put_number(&w->out, 0, 1)) return false;
    return true;
}

/* Fill in the size at `offset`. Where it outgrows the zero that stood for it, the rest moves. */
INLINE bool write_size(Writer *w, const Type *type, Py_ssize_t offset) {
    char spelled[LONGEST_NUMBER];
    int room = spell_number(type->prefix, 0, spelled);
    uint64_t length = offset_of(&w->out) - offset - room, size = length / type->unit + type->plus;
    if (length % type->unit || size > longest(type->prefix) || !reserve(&w->out, LONGEST_NUMBER))
        return false;
    int needed = spell_number(type->prefix, size, spelled);
    char *at = PyBytes_AS_STRING(w->out.bytes) + offset;
    if (needed != room) memmove(at + needed, at + room, length);
    memcpy(at, spelled, needed);
    w->out.at += needed - room;
    return true;
}

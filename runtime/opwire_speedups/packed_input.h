/* The state of the packed wire's reader, and how it takes numbers, lengths and strings. */
#pragma once

#include "encodings.h"
#include "make.h"
#include "stack.h"

#define RECORD_BITS 6

/* A recent record, and its bytes. Where the same bytes come again the record is reused, so that
 * the layers of a model share their ops. */
typedef struct {
    PyObject *value;
    const uint8_t *start;
    size_t size;
} CachedRecord;

/* A record or a tuple that is being walked. A tuple is walked as a record of one field, whose
 * `parts` advances by an item at each END, up to `last`. */
typedef struct {
    const Part *next;
    PyObject **parts, **last;
} Frame;

typedef struct {
    bool is_plain; /* a constant, as in Layout, so that each case gets its own machine code */
    const uint8_t *start, *at, *end, *file_end; /* `end` is that of the innermost sized part */
    bool lenient, may_be_overlong;
    Frame frame;
    Stack stack;
    Stack marks; /* for each open SIZED the outer `end`, and for each OPEN where its tuple is */
    Py_ssize_t max_frames;
    Py_ssize_t pending;     /* items that a tuple has room for, and that are not yet begun */
    Py_ssize_t empty_items; /* how many more are allowed */
    uint64_t word;          /* the last count, or the number that holds bit fields */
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
    if (!r->is_plain && type->encoding != LITTLE)
        return (r->at = parse_number(type, r->at, r->end, r->may_be_overlong, bits));
    if (unlikely(r->end - r->at < type->size)) return false;
    *bits = load_number(type, r->at, r->end - r->at);
    r->at += type->size;
    return true;
}

INLINE bool take_prefix(Reader *r, const Type *type, uint64_t *length) {
    return take_number(r, type->prefix, length) && *length <= longest(type->prefix);
}

/* A COUNT has left a counted field's length in its place, `target`. */
INLINE bool take_length(Reader *r, const Type *type, PyObject **target, uint64_t *length) {
    if (r->is_plain || type->extent == BY_U32) return take(r, 4, length);
    if (type->extent == BY_PREFIX) return take_prefix(r, type, length);
    if (type->extent == BY_COUNT) {
        *length = *target ? PyLong_AsSsize_t(*target) : -1;
        Py_CLEAR(*target);
        return *length <= PY_SSIZE_T_MAX;
    }
    const uint8_t *end = type->extent == TO_NUL ? memchr(r->at, 0, r->end - r->at) : r->end;
    *length = end ? end - r->at : 0;
    return end;
}

INLINE bool read_bytes(Reader *r, const Type *type, Kind kind, PyObject **target) {
    uint64_t size;
    if (!take_length(r, type, target, &size) || unlikely(size > (uint64_t)(r->end - r->at)))
        return false;
    const uint8_t *start = r->at;
    r->at += size + (!r->is_plain && type->extent == TO_NUL);
    return (*target = kind == STRING ? make_string(r->strings, start, size)
                                     : PyBytes_FromStringAndSize((const char *)start, size));
}

INLINE bool read_wide(Reader *r, const Type *type, PyObject **target) {
    uint64_t first, second;
    if (!take_number(r, type->item, &first) || !take_number(r, type->item, &second)) return false;
    bool is_big = type->item->encoding == BIG;
    return (*target = make_wide(type->item, is_big ? first : second, is_big ? second : first));
}

INLINE bool read_bit_field(Reader *r, const Type *type, PyObject **target) {
    if (!type->shift && (!take_number(r, type->prefix, &r->word) ||
                         (r->word >> (type->length - 1) > 1 && !r->lenient)))
        return false;
    uint64_t bits = r->word >> type->shift & type->mask;
    Kind kind = type->item->kind;
    return (*target = kind == BOOL     ? make_bool(bits, false)
                      : kind == SIGNED ? make_signed(type->item, sign_extended(bits, type->width))
                                       : make_unsigned(type->item, bits));
}

INLINE bool skip_padding(Reader *r, const Type *type) {
    while ((r->at - r->start) % type->unit)
        if (r->at == r->end || (*r->at++ && !r->lenient)) return false;
    return true;
}

/* The state of the packed wire's reader, and how it takes numbers, lengths and strings. */
#pragma once

#include "make.h"
#include "steps.h"

#define RECORD_BITS 6

/* A recent record, and its bytes. Where the same bytes come again the record is reused, so that
 * the layers of a model share their ops. */
typedef struct {
    const Step *type;
    PyObject *value;
    const uint8_t *start;
    size_t size;
} CachedRecord;

/* What few steps need. It lies apart, so that the rest of a Reader can stay in registers. */
typedef struct {
    const Program *program;
    const uint8_t *file, *start; /* `start` is that of the innermost sized part */
    PyObject *views;
    bool lenient;
    Stack variables;
    Py_ssize_t empty_items; /* how many more are allowed */
    wide version, word, tag;
    PyObject *single; /* the last tuple of one string */
    Strings strings;
    CachedRecord records[1 << RECORD_BITS], *unfinished;
} Context;

typedef struct {
    const uint8_t *at, *end, *file_end; /* `end` is that of the innermost sized part */
    Frame frame;
    Stack stack;
    Py_ssize_t pending; /* items that a tuple has room for, and that are not yet begun */
    Context *c;
} Reader;

INLINE wide *variable_of(const Reader *r, int index) { return (wide *)r->c->variables.top - index; }

INLINE bool compute(const Reader *r, const Step *step, wide *result) {
    return evaluate(step->expression, r->c->variables.top, r->c->version, result);
}

INLINE bool take_word(Reader *r, const Number *type, uint64_t *bits) {
    if (likely(r->end - r->at >= 8))
        *bits = load(r->at, 8) & type->mask;
    else if (r->end - r->at < type->size)
        return false;
    else
        *bits = r->file_end - r->at >= 8 ? load(r->at, 8) & type->mask : load(r->at, type->size);
    r->at += type->size;
    return true;
}

INLINE bool take(Reader *r, const Number *type, wide *value) {
    uint64_t bits;
    if (likely(type->mask)) {
        if (!take_word(r, type, &bits)) return false;
        *value = type->is_signed ? (wide)((int64_t)(bits << type->spare) >> type->spare) : bits;
        return true;
    }
    if (type->is_big && type->size <= 8 && r->end - r->at >= 8) {
        int spare = 64 - 8 * type->size;
        bits = __builtin_bswap64(load(r->at, 8));
        *value = type->is_signed ? (wide)((int64_t)bits >> spare) : bits >> spare;
        return r->at += type->size;
    }
    if (r->at < r->end && *r->at < type->small) return *value = *r->at++, true;
    wide found;
    bool may_be_overlong = r->c->lenient || r->c->program->overlong;
    r->at = parse_number(type, r->at, r->end, may_be_overlong, r->c->word, &found);
    return r->at && (*value = found, true);
}

/* A length, a count or a size. */
INLINE bool take_amount(Reader *r, const Step *step, Py_ssize_t *amount) {
    uint64_t bits;
    if (likely(step->most_in_word))
        return take_word(r, &step->number, &bits) &&
               likely((*amount = bits) >= 0 && bits <= step->most_in_word);
    wide found = r->end - r->at;
    if (likely(step->extent == STORED) ? !take(r, &step->number, &found)
                                       : step->extent == COMPUTED && !compute(r, step, &found))
        return false;
    *amount = found;
    return found >= 0 && found <= PY_SSIZE_T_MAX;
}

INLINE bool take_size(Reader *r, const Step *step, Py_ssize_t *size) {
    return take_amount(r, step, size) && *size <= r->end - r->at;
}

INLINE bool take_literal(Reader *r, PyObject *bytes) {
    Py_ssize_t size = PyBytes_GET_SIZE(bytes);
    if (r->end - r->at < size || memcmp(r->at, PyBytes_AS_STRING(bytes), size)) return false;
    return r->at += size;
}

INLINE PyObject *make_integer(const Number *type, wide value) {
    if (likely(value >= 0 && value < SMALL_INTEGERS)) return Py_NewRef(small_integers[value]);
    bool is_narrow = value == (int64_t)value && !is_wrapped(type, value);
    return likely(is_narrow) ? PyLong_FromLongLong(value) : make_wide(type, value);
}

INLINE PyObject *read_float(Reader *r, const Step *step) {
    wide bits;
    if (!take(r, &step->number, &bits)) return NULL;
    if (step->number.size > 2)
        return step->number.size == 4 ? make_single(bits) : make_double(bits);
    return step->is_bfloat ? make_single(bits << 16) : make_half(bits);
}

INLINE PyObject *read_string(Reader *r) {
    if (unlikely(r->end - r->at < 4)) return NULL;
    Py_ssize_t size = load(r->at, 4);
    if (unlikely(size > r->end - r->at - 4)) return NULL;
    r->at += 4 + size;
    return make_string(&r->c->strings, r->at - size, size);
}

/* The bytes of a TEXT or a BLOB, or NULL. */
INLINE const uint8_t *take_run(Reader *r, const Step *step, Py_ssize_t *size) {
    if (!take_size(r, step, size)) return NULL;
    const uint8_t *start = r->at;
    if (likely(step->extent != TERMINATOR)) return r->at += *size, start;
    if (!(r->at = memchr(start, step->terminator, *size))) return NULL;
    return *size = r->at++ - start, start;
}

INLINE PyObject *read_text(Reader *r, const Step *step) {
    Py_ssize_t size;
    const uint8_t *start = take_run(r, step, &size);
    if (!start) return NULL;
    while (step->is_filled && size && !start[size - 1]) size--;
    return make_string(&r->c->strings, start, size);
}

INLINE PyObject *read_blob(Reader *r, const Step *step) {
    Py_ssize_t size;
    const uint8_t *start = take_run(r, step, &size);
    if (!start) return NULL;
    Py_ssize_t first = start - r->c->file;
    if (r->c->views && !step->is_key) return PySequence_GetSlice(r->c->views, first, first + size);
    return PyBytes_FromStringAndSize((const char *)start, size);
}

/* The case of a number in this version, or else any fallback that may stand for it. */
INLINE const Step *case_for(const Reader *r, const Step *choice, wide number) {
    const Step *option = case_numbered(choice, number);
    if (likely(option) && (is_in_version(option, r->c->version) || choice->is_open)) return option;
    bool falls_back = r->c->lenient && choice->fallback && !choice->is_open && !choice->unknown;
    return falls_back ? choice + choice->fallback : NULL;
}

INLINE PyObject *read_member(Reader *r, const Step *step) {
    const Step *choice = step + step->target, *member;
    wide number;
    if (!take(r, &step->number, &number)) return NULL;
    if (likely(member = case_for(r, choice, number)))
        return Py_NewRef(member->value == Py_None ? step->value : member->value);
    return choice->is_open ? make_unlisted(choice->value, make_integer(&step->number, number))
                           : NULL;
}

INLINE bool read_padding(Reader *r, const Step *step) {
    wide multiple;
    if (!compute(r, step, &multiple) || multiple < 1 || multiple > LARGEST_MULTIPLE) return false;
    const uint8_t *start = step->is_from_file ? r->c->file : r->c->start;
    for (size_t left = gap_after(r->at - start, multiple); left; left--)
        if (r->at == r->end || (*r->at++ != step->fill && !r->c->lenient)) return false;
    return true;
}

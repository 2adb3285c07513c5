/* The state of the packed wire's writer, and how it puts numbers, lengths and strings. */
#pragma once

#include "output.h"
#include "steps.h"

/* What few steps need. It lies apart, so that the rest of a Writer can stay in registers. */
typedef struct {
    const Program *program;
    Py_ssize_t start; /* of the innermost sized part */
    Stack variables;
    Py_ssize_t empty_items; /* how many more are allowed */
    wide version, word;
    PyObject *kept; /* a list that owns the places of each map, and parts that are written apart */
} Context;

typedef struct {
    Output out;
    Frame frame;
    Stack stack;
    Context *c;
} Writer;

INLINE uint8_t *start_of(const Writer *w) { return (uint8_t *)PyBytes_AS_STRING(w->out.bytes); }

INLINE Py_ssize_t offset_of(const Writer *w) { return (uint8_t *)w->out.at - start_of(w); }

INLINE wide *variable_of(const Writer *w, int index) { return (wide *)w->c->variables.top - index; }

INLINE bool compute(const Writer *w, const Step *step, wide *result) {
    return evaluate(step->expression, w->c->variables.top, w->c->version, result);
}

INLINE bool put(Writer *w, const Number *type, wide value) {
    if (likely(type->mask))
        return value >= type->least && value <= type->most &&
               put_number(&w->out, value, type->size);
    if (value >= 0 && value < type->small) return put_number(&w->out, value, 1);
    if (!reserve(&w->out, LONGEST_NUMBER)) return false;
    int size = spell_number(type, value, (uint8_t *)w->out.at, &w->c->word);
    return size >= 0 && (w->out.at += size);
}

/* The same, for a case's number or a float's bits, which are known to fit a word. */
INLINE bool put_fitting(Writer *w, const Number *type, wide value) {
    return likely(type->mask) ? put_number(&w->out, value, type->size) : put(w, type, value);
}

/* Store a length, a count or a size, or else compare it with the computed one. */
INLINE bool put_amount(Writer *w, const Step *step, Py_ssize_t amount) {
    wide computed;
    if (likely((size_t)amount < step->most_in_word))
        return put_number(&w->out, amount, step->number.size);
    if (likely(step->extent == STORED)) return put(w, &step->number, (size_t)amount);
    return step->extent != COMPUTED || (compute(w, step, &computed) && computed == amount);
}

INLINE bool put_filler(Writer *w, uint8_t fill, size_t size) {
    return reserve(&w->out, size) && (w->out.at = (char *)memset(w->out.at, fill, size) + size);
}

INLINE bool put_literal(Writer *w, PyObject *bytes) {
    return put_raw(&w->out, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
}

INLINE bool write_string(Writer *w, PyObject *value) {
    Py_ssize_t size;
    const char *text = unbox_text(value, &size);
    return likely(text) && put_with_length(&w->out, text, size);
}

/* The bytes of a TEXT or a BLOB. */
INLINE bool put_run(Writer *w, const Step *step, const char *bytes, Py_ssize_t size) {
    if (likely(step->extent != TERMINATOR))
        return put_amount(w, step, size) && put_raw(&w->out, bytes, size);
    return !memchr(bytes, step->terminator, size) && put_raw(&w->out, bytes, size) &&
           put_number(&w->out, step->terminator, 1);
}

INLINE bool write_text(Writer *w, const Step *step, PyObject *value) {
    Py_ssize_t size;
    wide room;
    const char *text = unbox_text(value, &size);
    if (!text) return false;
    if (!step->is_filled) return put_run(w, step, text, size);
    return step->extent == COMPUTED && compute(w, step, &room) && size <= room &&
           room <= INT32_MAX && (!size || text[size - 1]) && put_raw(&w->out, text, size) &&
           put_filler(w, 0, room - size);
}

INLINE bool write_blob(Writer *w, const Step *step, PyObject *value) {
    Py_ssize_t size;
    const char *bytes = unbox_blob(value, &size);
    return bytes && put_run(w, step, bytes, size);
}

INLINE bool write_member(Writer *w, const Step *step, PyObject *value) {
    const Step *choice = step + step->target, *member = case_valued(choice, value), *other;
    if (likely(member && !member->expression))
        return put_fitting(w, &step->number, member->constant);
    wide number;
    return unbox_other_member(step, value, &other, &number) &&
           (choice->is_open || is_in_version(other, w->c->version)) &&
           put(w, &step->number, number);
}

INLINE bool write_padding(Writer *w, const Step *step) {
    wide multiple;
    if (!compute(w, step, &multiple) || multiple < 1 || multiple > LARGEST_MULTIPLE) return false;
    Py_ssize_t start = step->is_from_file ? 0 : w->c->start;
    return put_filler(w, step->fill, gap_after(offset_of(w) - start, multiple));
}

/* The bytes that stand for a stored size until it is known. */
INLINE int room_for(const Step *frame) {
    return frame->extent == STORED ? Py_MAX(frame->number.size, 1) : 0;
}

/* Fill in the size of the innermost sized part. Where it outgrows its room, the part moves. */
INLINE bool write_size(Writer *w, const Step *frame) {
    Py_ssize_t size = offset_of(w) - w->c->start;
    if (frame->extent != STORED) return put_amount(w, frame, size);
    uint8_t spelled[LONGEST_NUMBER];
    int room = room_for(frame), needed = spell_number(&frame->number, size, spelled, &w->c->word);
    if (needed < 0 || !reserve(&w->out, LONGEST_NUMBER)) return false;
    uint8_t *at = start_of(w) + w->c->start - room;
    if (needed != room) memmove(at + needed, at + room, size);
    memcpy(at, spelled, needed);
    return w->out.at += needed - room;
}

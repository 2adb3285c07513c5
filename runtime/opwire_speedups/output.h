/* A `bytes` object that grows as it is written. */
#pragma once

#include "objects.h"

typedef struct {
    PyObject *bytes;
    char *at, *end;
} Output;

/* Taken and returned by value, so that a caller's can stay in registers. */
static __attribute__((noinline, unused)) Output grow_output(Output out, Py_ssize_t more) {
    Py_ssize_t used = out.bytes ? out.at - PyBytes_AS_STRING(out.bytes) : 0;
    Py_ssize_t size = 2 * used + more + 256;
    if (out.bytes)
        _PyBytes_Resize(&out.bytes, size);
    else
        out.bytes = PyBytes_FromStringAndSize(NULL, size);
    if (!out.bytes) return (Output){0};
    char *start = PyBytes_AS_STRING(out.bytes);
    return (Output){out.bytes, start + used, start + size};
}

INLINE bool reserve(Output *out, Py_ssize_t size) {
    return !unlikely(out->end - out->at < size) || (*out = grow_output(*out, size)).bytes;
}

INLINE bool put_number(Output *out, uint64_t bits, int size) {
    if (!reserve(out, 8)) return false;
    memcpy(out->at, &bits, 8); /* one store; what comes next overwrites the excess */
    out->at += size;
    return true;
}

/* Names are short, and a call would take longer than copying them. */
INLINE void copy(char *to, const char *from, size_t size) {
    if (size - 8 <= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size - 16 <= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size - 32 <= 32) {
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else {
        memcpy(to, from, size);
    }
}

INLINE bool put_raw(Output *out, const void *from, size_t size) {
    if (!reserve(out, size)) return false;
    memcpy(out->at, from, size);
    out->at += size;
    return true;
}

/* A u32 count of bytes, and the bytes. */
INLINE bool put_with_length(Output *out, const void *from, size_t size) {
    if (unlikely(size > UINT32_MAX) || !reserve(out, 4 + size)) return false;
    memcpy(out->at, &(uint32_t){size}, 4);
    copy(out->at + 4, from, size);
    out->at += 4 + size;
    return true;
}

/* Return the bytes, cut to what was written, or on failure release them. */
INLINE PyObject *finish(Output out, bool ok) {
    if (ok)
        _PyBytes_Resize(&out.bytes, out.at - PyBytes_AS_STRING(out.bytes));
    else
        Py_CLEAR(out.bytes);
    return out.bytes;
}

/* Make Python objects from what a wire holds. NULL declines, with an exception set or not.
 *
 * Tuples and records are made empty, so that a value can be released half filled. They are not
 * tracked by the collector, which would take longer to scan them than a reader takes to make them:
 * they are immutable, and hold only the reader's other objects and the schema's constants.
 */
#pragma once

#include "objects.h"

#define STRING_BITS 8

/* Recent strings by their hash. Most names come again soon, and sharing one is quicker than making
 * and freeing another. The value that is being read owns them. */
typedef struct {
    PyObject *seen[1 << STRING_BITS];
    uint8_t marks[1 << STRING_BITS]; /* more of each one's hash, which rules most others out */
} Strings;

INLINE uint64_t load(const uint8_t *at, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, at, size);
    return bits;
}

INLINE PyObject *make_tuple(Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    if (likely(tuple && count)) PyObject_GC_UnTrack(tuple);
    return tuple;
}

/* Cut or extend a tuple that nothing else refers to. Failure releases it. */
INLINE bool resize_tuple(PyObject **tuple, Py_ssize_t count) {
    if (_PyTuple_Resize(tuple, count) < 0) return false;
    if (count) PyObject_GC_UnTrack(*tuple);
    return true;
}

INLINE PyObject *make_instance(PyTypeObject *class) {
    if (unlikely(class->tp_finalize)) return NULL; /* a `__del__` could see it half filled */
    PyObject *record = PyObject_GC_New(PyObject, class);
    if (unlikely(!record)) return NULL;
    PyObject *volatile *fields =
        fields_of(record); /* or the loop becomes a slower call of memset */
    for (Py_ssize_t i = field_count(class); i--;) fields[i] = NULL;
    return record;
}

INLINE PyObject *make_unsigned(uint64_t number) {
    return number < SMALL_INTEGERS ? Py_NewRef(small_integers[number])
                                   : PyLong_FromUnsignedLong(number);
}

INLINE PyObject *make_double(uint64_t bits) {
    double number;
    memcpy(&number, &bits, 8);
    return PyFloat_FromDouble(number);
}

INLINE PyObject *make_nan(uint64_t bits, int size, int fraction) {
    uint64_t sign = bits >> (8 * size - 1), payload = bits & ((1u << fraction) - 1);
    return make_double((sign << 11 | 0x7FF) << DOUBLE_FRACTION |
                       payload << (DOUBLE_FRACTION - fraction));
}

INLINE PyObject *make_single(uint32_t bits) {
    float number;
    memcpy(&number, &bits, 4);
    return likely(!isnan(number)) ? PyFloat_FromDouble(number) : make_nan(bits, 4, FLOAT_FRACTION);
}

INLINE PyObject *make_half(uint64_t bits) {
    if ((bits & 0x7FFF) > 0x7C00) return make_nan(bits, 2, HALF_FRACTION);
    return PyFloat_FromDouble(PyFloat_Unpack2((char *)&bits, true));
}

INLINE PyObject *make_bool(uint64_t byte, bool lenient) {
    return byte > 1 && !lenient ? NULL : Py_NewRef(byte ? Py_True : Py_False);
}

/* An open enum's value of a `number`, whose reference this takes over. It is as the `_missing_` of
 * the class makes it, but runs no Python. */
static inline PyObject *make_unlisted(PyObject *class, PyObject *number) {
    PyObject *name = number ? PyObject_Str(number) : NULL;
    PyObject *member = name ? PyType_GenericAlloc((PyTypeObject *)class, 0) : NULL;
    PyObject *fields = member ? PyObject_GenericGetDict(member, NULL) : NULL;
    if (!fields || PyDict_SetItemString(fields, "_value_", number) < 0 ||
        PyDict_SetItemString(fields, "_name_", name) < 0)
        Py_CLEAR(member);
    Py_XDECREF(fields);
    Py_XDECREF(name);
    Py_XDECREF(number);
    return member;
}

INLINE bool same_bytes(const uint8_t *one, const uint8_t *other, size_t size) {
    if (size < 4) return !memcmp(one, other, size);
    if (size < 8)
        return load(one, 4) == load(other, 4) &&
               load(one + size - 4, 4) == load(other + size - 4, 4);
    for (size_t i = 0; i < size - 8; i += 8)
        if (load(one + i, 8) != load(other + i, 8)) return false;
    return load(one + size - 8, 8) == load(other + size - 8, 8);
}

/* Copy text a word at a time, and say whether all of it was ASCII. */
INLINE bool copy_ascii(uint8_t *to, const uint8_t *from, size_t size) {
    uint64_t seen = 0, word;
    if (size < 8) {
        for (size_t i = 0; i < size; i++) seen |= to[i] = from[i];
    } else {
        for (size_t i = 0; i < size - 8; i += 8) {
            seen |= word = load(from + i, 8);
            memcpy(to + i, &word, 8);
        }
        seen |= word = load(from + size - 8, 8);
        memcpy(to + size - 8, &word, 8);
    }
    return !(seen & 0x8080808080808080u);
}

INLINE uint64_t hash_text(const uint8_t *at, size_t size) {
    if (size >= 8) return scramble(scramble(load(at, 8) + size) ^ load(at + size - 8, 8));
    return scramble(load(at, 2) << 32 | load(at + size / 2 - 1, 2) << 16 | load(at + size - 2, 2));
}

INLINE PyObject *make_string(Strings *strings, const uint8_t *at, Py_ssize_t size) {
    if (likely(size > 1)) { /* Python caches the shorter ones */
        uint64_t hash = hash_text(at, size), index = hash >> (64 - STRING_BITS);
        uint8_t mark = hash >> 48 | 1;
        PyObject *text = strings->seen[index];
        if (strings->marks[index] == mark && PyUnicode_GET_LENGTH(text) == size &&
            same_bytes(PyUnicode_1BYTE_DATA(text), at, size))
            return Py_NewRef(text);
        if (!(text = PyUnicode_New(size, 127))) return NULL;
        if (likely(copy_ascii(PyUnicode_1BYTE_DATA(text), at, size))) {
            strings->marks[index] = mark;
            return strings->seen[index] = text;
        }
        Py_DECREF(text);
    }
    return size ? PyUnicode_DecodeUTF8((const char *)at, size, NULL) : PyUnicode_New(0, 0);
}

/* The same bytes, for slices to be taken of: flat and read-only. */
static inline PyObject *as_bytes(PyObject *view) {
    PyObject *flat = PyObject_CallMethod(view, "cast", "s", "B");
    PyObject *frozen = flat ? PyObject_CallMethod(flat, "toreadonly", NULL) : NULL;
    Py_XDECREF(flat);
    return frozen;
}

/* Returns whether to enable it again. A collection in a reader (Python 3.11 starts them as it
 * allocates) would free nothing of ours, run finalizers in mid-read, and age the caller's objects
 * into the oldest generation, where their garbage would pile up. The pause cannot starve the
 * collector: no Python code runs during it, and each allocation still counts toward the next one.
 */
INLINE bool pause_collector(void) { return PyGC_Disable(); }

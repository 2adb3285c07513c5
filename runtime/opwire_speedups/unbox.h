/* Check a Python object against its type, as the generated Python does, and get its C value.
 *
 * Only exact types are accepted, so none of the user's code runs, and borrowed references stay
 * valid.
 */
#pragma once

#include "objects.h"

#include <float.h>

INLINE bool unbox_unsigned(uint64_t most, PyObject *value, uint64_t *bits) {
    if (unlikely(!PyLong_CheckExact(value))) return false;
    *bits = PyLong_AsSize_t(value);
    return *bits <= most && (*bits != UINT64_MAX || !PyErr_Occurred());
}

INLINE bool unbox_double(PyObject *value, double *number) {
    if (likely(PyFloat_CheckExact(value))) return *number = PyFloat_AS_DOUBLE(value), true;
    return PyLong_CheckExact(value) &&
           ((*number = PyLong_AsDouble(value)) != -1 || !PyErr_Occurred());
}

INLINE bool narrow_nan(double nan, int size, int fraction, uint64_t *bits) {
    uint64_t wide, sign = 1u << (8 * size - 1), mask = (1u << fraction) - 1;
    memcpy(&wide, &nan, 8);
    uint64_t payload = wide >> (DOUBLE_FRACTION - fraction) & mask, quiet = mask / 2 + 1;
    *bits = (wide >> 63) * sign | (sign - 1 - mask) | (payload ? payload : quiet);
    return true;
}

INLINE bool narrow_to_single(double number, uint64_t *bits) {
    *bits = 0;
    if (likely(fabs(number) <= FLT_MAX)) return memcpy(bits, &(float){(float)number}, 4);
    if (isnan(number)) return narrow_nan(number, 4, FLOAT_FRACTION, bits);
    return !PyFloat_Pack4(number, (char *)bits, true);
}

INLINE bool unbox_float(int size, PyObject *value, uint64_t *bits) {
    double number;
    if (!unbox_double(value, &number)) return false;
    return size == 8 ? !!memcpy(bits, &number, 8) : narrow_to_single(number, bits);
}

INLINE bool unbox_half(PyObject *value, uint64_t *bits) {
    double number;
    if (!unbox_double(value, &number)) return false;
    if (isnan(number)) return narrow_nan(number, 2, HALF_FRACTION, bits);
    *bits = 0;
    return !PyFloat_Pack2(number, (char *)bits, true);
}

/* Rounded once, to the nearest even. */
INLINE bool unbox_bfloat(PyObject *value, uint64_t *bits) {
    double number;
    if (!unbox_double(value, &number)) return false;
    if (isnan(number)) return narrow_nan(number, 2, BFLOAT_FRACTION, bits);
    if (isfinite(number)) {
        int exponent;
        frexp(number, &exponent);
        double unit = ldexp(1, Py_MAX(exponent, -125) - 8);
        if (fabs(number = __builtin_rint(number / unit) * unit) > FLT_MAX) return false;
    }
    return narrow_to_single(number, bits) && (*bits >>= 16, true);
}

/* Whether the value is absent: None, or inside other optionals a NestedNone. */
INLINE bool is_none(PyObject *none, PyObject *value) {
    if (value == none) return true;
    if (!Py_IS_TYPE(value, Py_TYPE(none)) || field_count(Py_TYPE(none)) != 1) return false;
    return fields_of(value)[0] == fields_of(none)[0]; /* small integers, so identical if equal */
}

/* The UTF-8 of a string, which lasts as long as it does. */
INLINE const char *unbox_text(PyObject *value, Py_ssize_t *size) {
    if (unlikely(!PyUnicode_CheckExact(value))) return NULL;
    if (unlikely(!PyUnicode_IS_ASCII(value))) return PyUnicode_AsUTF8AndSize(value, size);
    *size = PyUnicode_GET_LENGTH(value);
    return PyUnicode_DATA(value);
}

/* The bytes of a flat memoryview, which last as long as no Python runs. */
static inline const char *unbox_view(PyObject *value, Py_ssize_t *size) {
    Py_buffer view;
    if (!PyMemoryView_Check(value) || PyObject_GetBuffer(value, &view, PyBUF_STRIDES) < 0)
        return NULL;
    bool is_flat = view.ndim == 1 && view.itemsize == 1 && view.strides[0] == 1;
    const char *bytes = !is_flat ? NULL : (*size = view.len) ? view.buf : "";
    PyBuffer_Release(&view);
    return bytes;
}

INLINE const char *unbox_blob(PyObject *value, Py_ssize_t *size) {
    if (unlikely(!PyBytes_CheckExact(value))) return unbox_view(value, size);
    *size = PyBytes_GET_SIZE(value);
    return PyBytes_AS_STRING(value);
}

INLINE bool unbox_list(PyObject *value, PyObject ***items, Py_ssize_t *count) {
    if (likely(PyTuple_CheckExact(value)))
        return *items = &PyTuple_GET_ITEM(value, 0), *count = PyTuple_GET_SIZE(value), true;
    if (!PyList_CheckExact(value)) return false;
    return *items = PySequence_Fast_ITEMS(value), *count = PyList_GET_SIZE(value), true;
}

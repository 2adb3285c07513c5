/* Check a Python object against its type, as the generated Python does, and get its C value.
 *
 * Only exact types are accepted, so none of the user's code runs, and borrowed references stay
 * valid.
 */
#pragma once

#include "layout.h"

#include <float.h>

INLINE bool unbox_unsigned(const Type *type, PyObject *value, uint64_t *bits) {
    if (unlikely(!PyLong_CheckExact(value))) return false;
    *bits = PyLong_AsSize_t(value);
    return *bits <= type->mask && (*bits != UINT64_MAX || !PyErr_Occurred());
}

INLINE bool unbox_signed(const Type *type, PyObject *value, uint64_t *bits) {
    if (unlikely(!PyLong_CheckExact(value))) return false;
    int64_t number = PyLong_AsSsize_t(value), most = type->mask >> 1;
    *bits = number & type->mask;
    return number <= most && number >= -most - 1 && (number != -1 || !PyErr_Occurred());
}

/* An integer of 128 bits, whose `upper` half is of `type`. */
INLINE bool unbox_wide(const Type *type, PyObject *value, uint64_t *upper, uint64_t *lower) {
    if (!PyLong_CheckExact(value)) return false;
    *lower = PyLong_AsUnsignedLongLongMask(value);
    PyObject *width = PyLong_FromLong(64), *high = width ? PyNumber_Rshift(value, width) : NULL;
    bool fits = high && (type->kind == SIGNED ? unbox_signed(type, high, upper)
                                              : unbox_unsigned(type, high, upper));
    Py_XDECREF(width);
    Py_XDECREF(high);
    return fits;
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

INLINE bool unbox_float(const Type *type, PyObject *value, uint64_t *bits) {
    double number;
    if (!unbox_double(value, &number)) return false;
    return type->size == 8 ? !!memcpy(bits, &number, 8) : narrow_to_single(number, bits);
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

INLINE bool unbox_bool(PyObject *value, uint64_t *bits) {
    *bits = value == Py_True;
    return PyBool_Check(value);
}

/* Whether the value is absent: None, or inside other optionals a NestedNone. */
INLINE bool is_none(const Type *type, PyObject *value) {
    PyObject *none = type->value;
    if (value == none) return true;
    if (!Py_IS_TYPE(value, Py_TYPE(none)) || field_count(Py_TYPE(none)) != 1) return false;
    return fields_of(value)[0] == fields_of(none)[0]; /* small integers, so identical if equal */
}

INLINE bool unbox_member(const Type *type, PyObject *value, uint64_t *bits) {
    const Part *member = part_valued(type, value);
    if (unlikely(!member) && is_none(type, value)) member = part_valued(type, type->value);
    if (member) *bits = member->number;
    return member;
}

INLINE bool unbox_scalar(const Type *type, PyObject *value, uint64_t *bits) {
    switch (type->kind) {
    case UNSIGNED: return unbox_unsigned(type, value, bits);
    case SIGNED: return unbox_signed(type, value, bits);
    case FLOAT: return unbox_float(type, value, bits);
    case BOOL: return unbox_bool(value, bits);
    default: return unbox_member(type, value, bits);
    }
}

/* The bytes of a string or of `bytes`, which last as long as it does. */
INLINE const char *unbox_bytes(Kind kind, PyObject *value, Py_ssize_t *size) {
    if (unlikely(!Py_IS_TYPE(value, kind == STRING ? &PyUnicode_Type : &PyBytes_Type))) return NULL;
    if (kind == BYTES) {
        *size = PyBytes_GET_SIZE(value);
        return PyBytes_AS_STRING(value);
    }
    if (unlikely(!PyUnicode_IS_ASCII(value))) return PyUnicode_AsUTF8AndSize(value, size);
    *size = PyUnicode_GET_LENGTH(value);
    return PyUnicode_DATA(value);
}

INLINE bool unbox_items(const Type *type, PyObject *value, PyObject ***items, Py_ssize_t *count) {
    if (unlikely(!PyTuple_CheckExact(value) && !PyList_CheckExact(value))) return false;
    *items = PySequence_Fast_ITEMS(value);
    *count = PySequence_Fast_GET_SIZE(value);
    return type->length < 0 ? *count <= UINT32_MAX : *count == type->length;
}

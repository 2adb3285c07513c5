/* Check that a Python object fits its type, as a package's `_fit.py` does.
 *
 * Only exact types fit, so none of the user's code runs, and borrowed references stay good.
 */
#pragma once

#include "layout.h"
#include "singles.h"

#include <float.h>

/* Most integers have one digit, which can be read without a call. */
INLINE bool is_small(PyObject *integer, int64_t *number) {
    PyLongObject *digits = (PyLongObject *)integer;
#if PY_VERSION_HEX < 0x030C0000
    if (unlikely(Py_SIZE(digits) < -1 || Py_SIZE(digits) > 1)) return false;
    *number = Py_SIZE(digits) ? Py_SIZE(digits) * (int64_t)digits->ob_digit[0] : 0;
#else
    if (unlikely(!PyUnstable_Long_IsCompact(digits))) return false;
    *number = PyUnstable_Long_CompactValue(digits);
#endif
    return true;
}

INLINE bool fit_unsigned(const Type *type, PyObject *value, uint64_t *bits) {
    int64_t number;
    if (unlikely(!PyLong_CheckExact(value))) return false;
    if (is_small(value, &number) && number >= 0)
        *bits = number;
    else if ((*bits = PyLong_AsSize_t(value)) == UINT64_MAX && PyErr_Occurred())
        return false;
    return *bits <= type->mask;
}

INLINE bool fit_signed(const Type *type, PyObject *value, uint64_t *bits) {
    int64_t number, most = type->mask >> 1;
    if (unlikely(!PyLong_CheckExact(value))) return false;
    if (!is_small(value, &number) && (number = PyLong_AsSsize_t(value)) == -1 && PyErr_Occurred())
        return false;
    *bits = number & type->mask;
    return number <= most && number >= -most - 1;
}

INLINE bool fit_float(const Type *type, PyObject *value, uint64_t *bits) {
    double number;
    if (likely(PyFloat_CheckExact(value)))
        number = PyFloat_AS_DOUBLE(value);
    else if (!PyLong_CheckExact(value) ||
             ((number = PyLong_AsDouble(value)) == -1 && PyErr_Occurred()))
        return false;
    if (type->size == 8) {
        memcpy(bits, &number, 8);
        return true;
    }
    uint32_t single;
    if (likely(fabs(number) <= FLT_MAX))
        memcpy(&single, &(float){(float)number}, 4);
    else if (!pack_single(value, &single))
        return false;
    *bits = single;
    return true;
}

INLINE bool fit_bool(PyObject *value, uint64_t *bits) {
    *bits = value == Py_True;
    return PyBool_Check(value);
}

/* Whether this is the type's "none": None, or inside other optionals a NestedNone. */
INLINE bool is_none(const Type *type, PyObject *value) {
    PyObject *none = type->value;
    if (value == none) return true;
    if (!Py_IS_TYPE(value, Py_TYPE(none)) || slot_count(Py_TYPE(none)) != 1) return false;
    return slots_of(value)[0] == slots_of(none)[0]; /* depths are small, so shared, integers */
}

INLINE bool fit_member(const Type *type, PyObject *value, uint64_t *bits) {
    const Part *member = part_valued(type, value);
    if (unlikely(!member) && is_none(type, value)) member = part_valued(type, type->value);
    if (member) *bits = member->number;
    return member;
}

INLINE bool fit_scalar(const Type *type, PyObject *value, uint64_t *bits) {
    switch (type->kind) {
    case UNSIGNED: return fit_unsigned(type, value, bits);
    case SIGNED: return fit_signed(type, value, bits);
    case FLOAT: return fit_float(type, value, bits);
    case BOOL: return fit_bool(value, bits);
    default: return fit_member(type, value, bits);
    }
}

INLINE bool is_ascii(PyObject *value) {
    return PyUnicode_CheckExact(value) && PyUnicode_IS_COMPACT_ASCII(value);
}

/* A new reference to the bytes of a string or of `bytes`. */
INLINE PyObject *fit_bytes(const Type *type, PyObject *value) {
    if (type->kind == BYTES) return PyBytes_CheckExact(value) ? Py_NewRef(value) : NULL;
    return PyUnicode_CheckExact(value) ? PyUnicode_AsUTF8String(value) : NULL;
}

INLINE bool fit_items(const Type *type, PyObject *value, PyObject ***items, Py_ssize_t *count) {
    if (likely(PyTuple_CheckExact(value)))
        *items = items_of(value);
    else if (PyList_CheckExact(value))
        *items = ((PyListObject *)value)->ob_item;
    else
        return false;
    *count = Py_SIZE(value);
    return type->length < 0 ? *count <= UINT32_MAX : *count == type->length;
}

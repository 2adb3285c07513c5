/* The values that only FlatBuffers has: unlisted numbers of an enum, and records with a key. */
#pragma once

#include "make.h"
#include "unbox.h"

/* As the `_missing_` of the generated class makes it, but without running Python. */
static inline PyObject *make_unlisted(const Type *type, uint64_t bits) {
    const Type *integer = type->item;
    PyObject *number =
        integer->kind == SIGNED ? make_signed(integer, bits) : make_unsigned(integer, bits);
    PyObject *name = number ? PyObject_Str(number) : NULL;
    PyObject *member = name ? PyType_GenericAlloc((PyTypeObject *)type->open, 0) : NULL;
    PyObject *fields = member ? PyObject_GenericGetDict(member, NULL) : NULL;
    if (!fields || PyDict_SetItemString(fields, "_value_", number) < 0 ||
        PyDict_SetItemString(fields, "_name_", name) < 0)
        Py_CLEAR(member);
    Py_XDECREF(fields);
    Py_XDECREF(name);
    Py_XDECREF(number);
    return member;
}

static inline bool unbox_unlisted(const Type *type, PyObject *value, uint64_t *bits) {
    if (!type->open || !Py_IS_TYPE(value, (PyTypeObject *)type->open)) return false;
    int was_collecting = PyGC_Disable(); /* a collection could run the user's code */
    PyObject *fields = PyObject_GenericGetDict(value, NULL);
    PyObject *number = fields ? PyDict_GetItemString(fields, "_value_") : NULL;
    bool fits = number && unbox_scalar(type->item, number, bits);
    Py_XDECREF(fields);
    if (was_collecting) PyGC_Enable();
    return fits;
}

INLINE bool unbox_flat_scalar(const Type *type, PyObject *value, uint64_t *bits) {
    return likely(unbox_scalar(type, value, bits)) || unbox_unlisted(type, value, bits);
}

INLINE bool is_instance(const Type *record, PyObject *value) {
    return Py_IS_TYPE(value, (PyTypeObject *)record->value);
}

/* Whether it is such a record, with nothing in `_unknown`. Python writes those that have. */
INLINE bool is_plain_instance(const Type *record, PyObject *value) {
    if (!Py_IS_TYPE(value, class_of(record))) return false;
    PyObject *unknown = fields_of(value)[record->unknown];
    return likely(unknown == Py_None) || !unknown;
}

/* What `compare` gives besides -1, 0 and 1, where a value does not fit its type. */
#define UNFIT 2
#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

static inline int compare_scalars(const Type *type, PyObject *one, PyObject *other) {
    uint64_t a, b;
    if (!unbox_flat_scalar(type, one, &a) || !unbox_flat_scalar(type, other, &b)) return UNFIT;
    if (type->kind == FLOAT) {
        double x, y;
        if (!PyFloat_CheckExact(one) || !PyFloat_CheckExact(other)) return UNFIT;
        x = PyFloat_AS_DOUBLE(one), y = PyFloat_AS_DOUBLE(other);
        return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : ORDER(x, y);
    }
    uint64_t sign =
        (type->kind == ENUM ? type->item : type)->kind == SIGNED ? type->mask / 2 + 1 : 0;
    return ORDER(a ^ sign, b ^ sign);
}

/* Order two keys: scalars, strings, or structs and arrays by their parts. */
static inline int compare(const Type *type, PyObject *one, PyObject *other) {
    if (!one || !other) return UNFIT;
    if (is_scalar(type)) return compare_scalars(type, one, other);
    int order = 0;
    Py_ssize_t count, other_count;
    if (type->kind == STRING) {
        const char *a = unbox_bytes(STRING, one, &count);
        const char *b = a ? unbox_bytes(STRING, other, &other_count) : NULL;
        if (!b) return UNFIT;
        order = memcmp(a, b, Py_MIN(count, other_count));
        return order ? ORDER(order, 0) : ORDER(count, other_count);
    }
    if (type->kind == ITEMS) {
        PyObject **a, **b;
        if (!unbox_items(type, one, &a, &count) || !unbox_items(type, other, &b, &count))
            return UNFIT;
        for (Py_ssize_t i = 0; !order && i < count; i++) order = compare(type->item, a[i], b[i]);
        return order;
    }
    if (!is_instance(type, one) || !is_instance(type, other)) return UNFIT;
    for (const Part *field = type->parts; !order && field < type->parts + type->count; field++)
        order = compare(field->type, fields_of(one)[field->index], fields_of(other)[field->index]);
    return order;
}

static inline int compare_records(const Type *record, PyObject *one, PyObject *other) {
    if (!is_instance(record, one) || !is_instance(record, other)) return UNFIT;
    const Part *key = record->key;
    return compare(key->type, fields_of(one)[key->index], fields_of(other)[key->index]);
}

static inline bool is_sorted(const Type *record, PyObject **items, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (compare_records(record, items[i - 1], items[i]) > 0) return false;
    return true;
}

/* Make and check the values of a FlatBuffers layout, and order records by their keys. */
#pragma once

#include "layout.h"
#include "make.h"
#include "unbox.h"

/* Load a number of `type`. The `room` bytes at `at` are readable, and at least its size. */
INLINE uint64_t load_number(const Type *type, const uint8_t *at, Py_ssize_t room) {
    return likely(room >= 8) ? load(at, 8) & type->mask : load(at, type->size);
}

INLINE PyObject *make_integer(const Type *type, uint64_t bits) {
    int spare = 64 - 8 * type->size;
    int64_t number = (int64_t)(bits << spare) >> spare;
    return type->kind == SIGNED && number < 0 ? PyLong_FromLong(number) : make_unsigned(bits);
}

INLINE PyObject *make_member(const Type *type, uint64_t number, bool lenient) {
    const Part *member = part_numbered(type, number, lenient);
    return member ? Py_NewRef(member->value) : NULL;
}

INLINE bool unbox_signed(const Type *type, PyObject *value, uint64_t *bits) {
    if (unlikely(!PyLong_CheckExact(value))) return false;
    int64_t number = PyLong_AsSsize_t(value), most = type->mask >> 1;
    *bits = number & type->mask;
    return number <= most && number >= -most - 1 && (number != -1 || !PyErr_Occurred());
}

INLINE bool unbox_scalar(const Type *type, PyObject *value, uint64_t *bits) {
    const Part *member;
    switch (type->kind) {
    case UNSIGNED: return unbox_unsigned(type->mask, value, bits);
    case SIGNED: return unbox_signed(type, value, bits);
    case FLOAT: return unbox_float(type->size, value, bits);
    case BOOL: return *bits = value == Py_True, PyBool_Check(value);
    default: return (member = part_valued(type, value)) && (*bits = member->number, true);
    }
}

INLINE bool unbox_items(const Type *type, PyObject *value, PyObject ***items, Py_ssize_t *count) {
    return unbox_list(value, items, count) &&
           (type->length < 0 ? *count <= UINT32_MAX : *count == type->length);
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
        const char *a = unbox_text(one, &count);
        const char *b = a ? unbox_text(other, &other_count) : NULL;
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

/* What all of the engine needs: the machine that it assumes, and the shape of a generated class. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <structmember.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ < 8
#error "the codec engine needs a little-endian 64-bit machine"
#endif

/* The writers borrow references, which only the GIL keeps alive. */
#ifdef Py_GIL_DISABLED
#error "the codec engine needs the GIL"
#endif

#define INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* A NaN of 16 or 32 bits keeps its fraction in the highest bits of a double's. Casts would not. */
enum { HALF_FRACTION = 10, BFLOAT_FRACTION = 7, FLOAT_FRACTION = 23, DOUBLE_FRACTION = 52 };

/* Python keeps the integers to 256. Sizes and indices run somewhat further. */
#define SMALL_INTEGERS 2048
extern PyObject *small_integers[SMALL_INTEGERS];

static inline bool require(bool holds, const char *problem) {
    if (!holds) PyErr_Format(PyExc_ValueError, "the table has %s", problem);
    return holds;
}

/* Errors are left to the generated Python, which converts the input again. */
static inline PyObject *or_not_implemented(PyObject *result) {
    if (result || PyErr_ExceptionMatches(PyExc_MemoryError)) return result;
    PyErr_Clear();
    Py_RETURN_NOTIMPLEMENTED;
}

INLINE uint64_t scramble(uint64_t key) { return key * 0x9E3779B97F4A7C15u; }

/* Whether instances hold only the class's own `__slots__`, and need no special constructor. */
static inline bool is_slotted_class(PyObject *object) {
    if (!PyType_Check(object)) return false;
    PyTypeObject *class = (PyTypeObject *)object;
    if (!PyType_IS_GC(class) || class->tp_dictoffset || class->tp_weaklistoffset) return false;
    return class->tp_base && class->tp_base->tp_basicsize == sizeof(PyObject) &&
           class->tp_new == PyBaseObject_Type.tp_new && !class->tp_itemsize;
}

/* Such a class adds nothing to `object` but a pointer for each field. */
INLINE PyObject **fields_of(PyObject *record) { return (PyObject **)(record + 1); }

INLINE Py_ssize_t field_count(const PyTypeObject *class) {
    return (class->tp_basicsize - sizeof(PyObject)) / sizeof(PyObject *);
}

/* The index in `fields_of` of the class's member of this name, or -1. */
static inline Py_ssize_t find_member(const PyTypeObject *class, const char *name) {
    for (const PyMemberDef *member = class->tp_members; name && member && member->name; member++)
        if (member->type == T_OBJECT_EX && !strcmp(name, member->name))
            return (member->offset - sizeof(PyObject)) / sizeof(PyObject *);
    return -1;
}

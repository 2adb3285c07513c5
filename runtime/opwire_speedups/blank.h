/* Allocate tuples, records and ASCII strings, for a reader to fill.
 *
 * Items and slots start out NULL, so that a value can be released half filled. The collector does
 * not track them: they are frozen and hold nothing that could lead back to them, and scanning them
 * would take longer than making them.
 */
#pragma once

#include "layout.h"

INLINE void clear(PyObject **parts, Py_ssize_t count) {
    if (count > 6) {
        memset(parts, 0, count * sizeof *parts);
    } else if (count > 1) { /* three stores, which may overlap, and no call */
        memset(parts, 0, 2 * sizeof *parts);
        memset(parts + count / 2 - 1, 0, 2 * sizeof *parts);
        memset(parts + count - 2, 0, 2 * sizeof *parts);
    } else if (count) {
        *parts = NULL;
    }
}

/* Where the interpreter's own layout is known, setting the headers here saves a fifth of the time
 * that a graph takes. Any other version goes through the API. */
#if PY_VERSION_HEX < 0x030E0000 && !defined(Py_GIL_DISABLED) && !defined(Py_REF_DEBUG)

INLINE PyObject *untracked(PyTypeObject *class, size_t size) {
    uintptr_t *links = PyObject_Malloc(2 * sizeof *links + size); /* the collector's come first */
    if (unlikely(!links)) return PyErr_NoMemory();
    links[0] = links[1] = 0;
    PyObject *object = (PyObject *)(links + 2);
    object->ob_refcnt = 1;
    object->ob_type = class;
    return object;
}

INLINE PyObject *blank_tuple(Py_ssize_t count) {
    if (!count) return PyTuple_New(0);
    size_t size = offsetof(PyTupleObject, ob_item) + count * sizeof(PyObject *);
    PyObject *tuple = untracked(&PyTuple_Type, size);
    if (unlikely(!tuple)) return NULL;
    ((PyVarObject *)tuple)->ob_size = count;
    clear(items_of(tuple), count);
    return tuple;
}

INLINE PyObject *blank_record(PyTypeObject *class) {
    PyObject *record = untracked(class, class->tp_basicsize);
    if (unlikely(!record)) return NULL;
    Py_INCREF(class);
    clear(slots_of(record), slot_count(class));
    return record;
}

INLINE PyObject *blank_ascii(Py_ssize_t size) {
    PyASCIIObject *text = PyObject_Malloc(sizeof *text + size + 1);
    if (unlikely(!text)) return PyErr_NoMemory();
    *text = (PyASCIIObject){.ob_base = {.ob_refcnt = 1, .ob_type = &PyUnicode_Type},
                            .length = size,
                            .hash = -1,
                            .state = {.kind = PyUnicode_1BYTE_KIND, .compact = 1, .ascii = 1}};
#if PY_VERSION_HEX < 0x030C0000
    text->state.ready = 1;
#endif
    ascii_of((PyObject *)text)[size] = 0;
    return (PyObject *)text;
}

#else

INLINE PyObject *blank_tuple(Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    if (tuple && count) PyObject_GC_UnTrack(tuple);
    return tuple;
}

INLINE PyObject *blank_record(PyTypeObject *class) {
    PyObject *record = PyObject_GC_New(PyObject, class);
    if (record) clear(slots_of(record), slot_count(class));
    return record;
}

INLINE PyObject *blank_ascii(Py_ssize_t size) { return PyUnicode_New(size, 127); }

#endif

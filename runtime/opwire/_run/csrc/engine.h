/* What the parts of the Python module share. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include "formats.h"
#include "kernels.h"
#include "pool.h"

typedef struct {
    PyObject_HEAD
    const Kernels *kernels;
    Pool *pool;
    int threads;
    bool busy;
} Engine;

extern PyType_Spec PROGRAM_SPEC;

/* Take an Engine's pool for one call, and give it back. NULL with an exception set. */
Engine *engine_acquire(PyObject *object);
void engine_release(Engine *engine);

/* Converters for "O&". A count is a size_t from 1 to 2^31 - 1, so that the product of
 * two, with an element's size, cannot overflow. */
int to_count(PyObject *object, void *count);
int to_format(PyObject *name, void *format);

/* Sets a ValueError unless `holds`, which it returns. */
bool require(bool holds, const char *problem);

/* Each wire's reader and writer. They return NULL to decline, with an exception set or not. */
#pragma once

#include "layout.h"

PyObject *read_packed(const Layout *layout, const uint8_t *data, size_t size, bool lenient);
PyObject *write_packed(const Layout *layout, PyObject *value, Py_ssize_t size_hint);

bool complete_flat(Layout *layout);
PyObject *read_flat(const Layout *layout, PyObject *view, bool lenient);
PyObject *write_flat(const Layout *layout, PyObject *value, Py_ssize_t size_hint);

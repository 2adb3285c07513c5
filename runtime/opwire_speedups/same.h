/* Whether a value is a field's default, so that a version without the field loses nothing. */
#pragma once

#include "objects.h"

static bool is_default(PyObject *value, PyObject *wanted);

static bool are_default(PyObject **values, PyObject **wanted, Py_ssize_t count) {
    while (count--)
        if (!is_default(values[count], wanted[count])) return false;
    return true;
}

/* It runs no Python code, and recurses only as deep as the schema's default nests. */
static bool is_default(PyObject *value, PyObject *wanted) {
    if (value == wanted) return true;
    if (!value || !wanted || !Py_IS_TYPE(value, Py_TYPE(wanted))) return false;
    if (PyFloat_CheckExact(value)) {
        double a = PyFloat_AS_DOUBLE(value), b = PyFloat_AS_DOUBLE(wanted);
        return !memcmp(&a, &b, sizeof a) || (isnan(a) && isnan(b));
    }
    if (PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || PyBytes_CheckExact(value))
        return PyObject_RichCompareBool(value, wanted, Py_EQ) > 0;
    if (PyTuple_CheckExact(value))
        return PyTuple_GET_SIZE(value) == PyTuple_GET_SIZE(wanted) &&
               are_default(PySequence_Fast_ITEMS(value), PySequence_Fast_ITEMS(wanted),
                           PyTuple_GET_SIZE(value));
    if (PyDict_Check(value)) {
        PyObject *ours[2], *theirs[2];
        for (Py_ssize_t i = 0, j = 0; PyDict_Next(wanted, &i, theirs, theirs + 1);)
            if (!PyDict_Next(value, &j, ours, ours + 1) || !are_default(ours, theirs, 2))
                return false;
        return PyDict_GET_SIZE(value) == PyDict_GET_SIZE(wanted);
    }
    return is_slotted_class((PyObject *)Py_TYPE(value)) &&
           are_default(fields_of(value), fields_of(wanted), field_count(Py_TYPE(value)));
}

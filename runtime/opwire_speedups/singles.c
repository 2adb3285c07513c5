#include "singles.h"

/* Bound once, since making a method could start a collection in the middle of a write. */
static PyObject *pack, *unpack;

bool import_struct(void) {
    PyObject *module = PyImport_ImportModule("struct");
    PyObject *single = module ? PyObject_CallMethod(module, "Struct", "s", "<f") : NULL;
    bool is_found = single && (pack = PyObject_GetAttrString(single, "pack")) &&
                    (unpack = PyObject_GetAttrString(single, "unpack"));
    Py_XDECREF(single);
    Py_XDECREF(module);
    return is_found;
}

PyObject *unpack_single(uint32_t bits) {
    PyObject *numbers = PyObject_CallFunction(unpack, "y#", (char *)&bits, (Py_ssize_t)sizeof bits);
    if (!numbers) return NULL;
    PyObject *number = Py_NewRef(PyTuple_GET_ITEM(numbers, 0));
    Py_DECREF(numbers);
    return number;
}

bool pack_single(PyObject *number, uint32_t *bits) {
    PyObject *bytes = PyObject_CallOneArg(pack, number);
    if (!bytes) return false;
    memcpy(bits, PyBytes_AS_STRING(bytes), sizeof *bits);
    Py_DECREF(bytes);
    return true;
}

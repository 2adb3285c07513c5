/* The Python module, and its one class: a Codec is a loaded layout table. */
#include "wires.h"

typedef struct {
    PyObject_HEAD
    PyObject *rows, *magic; /* own what the layout borrows */
    Layout layout;
    bool is_flat;
    Py_ssize_t last_size; /* of the last output: the next starts that large, to save regrowth */
} Codec;

static int codec_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((Codec *)self)->rows);
    return 0;
}

static void codec_dealloc(PyObject *object) {
    Codec *self = (Codec *)object;
    PyObject_GC_UnTrack(self);
    free_types(&self->layout);
    Py_DECREF(self->rows);
    Py_DECREF(self->magic);
    Py_TYPE(self)->tp_free(self);
}

/* Errors are left to the generated Python, which converts the input again. */
static PyObject *or_not_implemented(PyObject *result) {
    if (result || PyErr_ExceptionMatches(PyExc_MemoryError)) return result;
    PyErr_Clear();
    Py_RETURN_NOTIMPLEMENTED;
}

static PyObject *codec_decode(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "decode takes data and lenient");
    const Codec *self = (Codec *)object;
    int lenient = PyObject_IsTrue(args[1]);
    if (lenient < 0) return NULL;
    /* This copies only a buffer that has gaps. */
    PyObject *view = PyMemoryView_GetContiguous(args[0], PyBUF_READ, 'C');
    if (!view) return or_not_implemented(NULL);
    const Py_buffer *data = PyMemoryView_GET_BUFFER(view);
    /* A collection in here (Python 3.11 starts them as it allocates) would free nothing of ours,
     * run finalizers in mid-read, and age the caller's objects into the oldest generation, where
     * their garbage would pile up. The pause cannot starve the collector: no Python code runs
     * during it, and each allocation still counts toward the next collection. */
    int was_collecting = PyGC_Disable();
    PyObject *value =
        self->is_flat ? read_flat(&self->layout, view, lenient)
                      : read_packed(&self->layout, data->len ? data->buf : "", data->len, lenient);
    if (was_collecting) PyGC_Enable();
    Py_DECREF(view);
    return or_not_implemented(value);
}

static PyObject *codec_encode(PyObject *object, PyObject *value) {
    Codec *self = (Codec *)object;
    PyObject *data =
        (self->is_flat ? write_flat : write_packed)(&self->layout, value, self->last_size);
    self->last_size = data ? PyBytes_GET_SIZE(data) : 0;
    return or_not_implemented(data);
}

static PyMethodDef codec_methods[] = {
    {"decode", (PyCFunction)(void (*)(void))codec_decode, METH_FASTCALL,
     "The value in a buffer, or NotImplemented."},
    {"encode", codec_encode, METH_O, "The bytes of a value, or NotImplemented."},
    {NULL},
};

static PyTypeObject codec_class = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "opwire_speedups._engine.Codec",
    .tp_basicsize = sizeof(Codec),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_dealloc = codec_dealloc,
    .tp_traverse = codec_traverse,
    .tp_methods = codec_methods,
};

static PyObject *new_codec(Layout layout, PyObject *rows, PyObject *magic, Py_ssize_t max_depth,
                           bool is_flat) {
    Codec *self = (Codec *)PyType_GenericAlloc(&codec_class, 0);
    if (!self) return NULL;
    layout.magic = PyBytes_AS_STRING(magic);
    layout.magic_size = PyBytes_GET_SIZE(magic);
    layout.max_frames = Py_MAX(max_depth - 1, 0);
    self->rows = Py_NewRef(rows);
    self->magic = Py_NewRef(magic);
    self->layout = layout;
    self->is_flat = is_flat;
    if (!load_types(&self->layout, rows) || (is_flat && !complete_flat(&self->layout))) {
        Py_DECREF(self);
        return NULL;
    }
    return (PyObject *)self;
}

static PyObject *packed(PyObject *module, PyObject *args) {
    PyObject *rows, *magic;
    Py_ssize_t max_depth;
    int has_version;
    Layout layout = {0};
    if (!PyArg_ParseTuple(args, "O!Snnp(pKK)", &PyTuple_Type, &rows, &magic, &max_depth,
                          &layout.max_empty_items, &layout.overlong, &has_version, &layout.oldest,
                          &layout.newest))
        return NULL;
    Codec *self = (Codec *)new_codec(layout, rows, magic, max_depth, false);
    if (self && has_version) {
        self->layout.version = self->layout.types->prefix;
        if (!require(is_integer(self->layout.version), "an invalid version")) Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static PyObject *flatbuffers(PyObject *module, PyObject *args) {
    PyObject *rows, *magic;
    Py_ssize_t max_depth;
    Layout layout = {0};
    if (!PyArg_ParseTuple(args, "O!Snp(nnn)(pp)", &PyTuple_Type, &rows, &magic, &max_depth,
                          &layout.checks_magic, &layout.budget, &layout.budget_per_byte,
                          &layout.table_cost, &layout.copies, &layout.has_prefix))
        return NULL;
    return new_codec(layout, rows, magic, max_depth, true);
}

static PyMethodDef functions[] = {
    {"packed", packed, METH_VARARGS, "A codec for the packed wire."},
    {"flatbuffers", flatbuffers, METH_VARARGS, "A codec for FlatBuffers."},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "opwire_speedups._engine", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__engine(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &codec_class) < 0) Py_CLEAR(module);
    return module;
}

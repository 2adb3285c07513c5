/* The Python module, and the class of a FlatBuffers schema's codec: a loaded layout. */
#include "layout.h"
#include "make.h"

extern PyTypeObject packed_codec_class;
void prepare_crc(void);

PyObject *small_integers[SMALL_INTEGERS];

typedef struct {
    PyObject_HEAD
    PyObject *rows, *magic; /* own what the layout borrows */
    Layout layout;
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

static PyObject *codec_decode(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "decode takes data and lenient");
    const Codec *self = (Codec *)object;
    int lenient = PyObject_IsTrue(args[1]);
    if (lenient < 0) return NULL;
    /* This copies only a buffer that has gaps. */
    PyObject *view = PyMemoryView_GetContiguous(args[0], PyBUF_READ, 'C');
    if (!view) return or_not_implemented(NULL);
    bool was_collecting = pause_collector();
    PyObject *value = read_flat(&self->layout, view, lenient);
    if (was_collecting) PyGC_Enable();
    Py_DECREF(view);
    return or_not_implemented(value);
}

static PyObject *codec_encode(PyObject *object, PyObject *value) {
    Codec *self = (Codec *)object;
    PyObject *data = write_flat(&self->layout, value, self->last_size);
    self->last_size = data ? PyBytes_GET_SIZE(data) : 0;
    return or_not_implemented(data);
}

static PyMethodDef codec_methods[] = {
    {"decode", (PyCFunction)(void (*)(void))codec_decode, METH_FASTCALL,
     "The value in a buffer, or NotImplemented."},
    {"encode", codec_encode, METH_O, "The bytes of a value, or NotImplemented."},
    {NULL},
};

static PyObject *codec_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    PyObject *rows, *magic;
    Layout layout = {0};
    if (!PyArg_ParseTuple(args, "O!Snp(nnn)(pp)", &PyTuple_Type, &rows, &magic, &layout.max_frames,
                          &layout.checks_magic, &layout.budget, &layout.budget_per_byte,
                          &layout.table_cost, &layout.copies, &layout.has_prefix))
        return NULL;
    Codec *self = (Codec *)PyType_GenericAlloc(class, 0);
    if (!self) return NULL;
    layout.magic = PyBytes_AS_STRING(magic);
    layout.magic_size = PyBytes_GET_SIZE(magic);
    layout.max_frames = Py_MAX(layout.max_frames - 1, 0);
    self->rows = Py_NewRef(rows);
    self->magic = Py_NewRef(magic);
    self->layout = layout;
    if (!load_types(&self->layout, rows) || !complete_flat(&self->layout)) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyTypeObject codec_class = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "opwire_speedups._engine.FlatCodec",
    .tp_basicsize = sizeof(Codec),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = codec_new,
    .tp_dealloc = codec_dealloc,
    .tp_traverse = codec_traverse,
    .tp_methods = codec_methods,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "opwire_speedups._engine", .m_size = -1};

PyMODINIT_FUNC PyInit__engine(void) {
    for (int number = 0; number < SMALL_INTEGERS; number++)
        if (!(small_integers[number] = PyLong_FromLong(number))) return NULL;
    prepare_crc();
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &codec_class) < 0 ||
                   PyModule_AddType(module, &packed_codec_class) < 0))
        Py_CLEAR(module);
    return module;
}

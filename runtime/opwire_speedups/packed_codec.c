/* The class of a packed schema's codec: a loaded table of steps. */
#include "make.h"
#include "steps.h"

typedef struct {
    PyObject_HEAD
    Program program;
    Py_ssize_t last_size; /* of the last output: the next starts that large, to save regrowth */
} Codec;

static PyObject *codec_new(PyTypeObject *class, PyObject *args, PyObject *keywords) {
    PyObject *table;
    if (!PyArg_ParseTuple(args, "O!", &PyDict_Type, &table)) return NULL;
    Codec *self = (Codec *)PyType_GenericAlloc(class, 0);
    if (self && !load_program(&self->program, table)) Py_CLEAR(self);
    return (PyObject *)self;
}

static int codec_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((Codec *)self)->program.kept);
    return 0;
}

static void codec_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    free_program(&((Codec *)self)->program);
    Py_TYPE(self)->tp_free(self);
}

/* The further root that `roots` has for a class, or else NULL. */
static const Step *root_for(const Program *program, PyObject *roots, PyObject *class) {
    PyObject *place = PyDict_GET_SIZE(roots) ? PyDict_GetItemWithError(roots, class) : NULL;
    return place ? program->steps + PyLong_AsLong(place) : NULL;
}

static PyObject *codec_decode(PyObject *self, PyObject *args) {
    const Program *program = &((Codec *)self)->program;
    PyObject *data, *kind = Py_None, *value = NULL;
    int lenient, copies = true;
    if (!PyArg_ParseTuple(args, "Op|pO", &data, &lenient, &copies, &kind)) return NULL;
    const Step *root = kind == Py_None ? program->steps : root_for(program, program->reads, kind);
    /* This copies only a buffer that has gaps. */
    PyObject *view = root ? PyMemoryView_GetContiguous(data, PyBUF_READ, 'C') : NULL;
    PyObject *views = view && !copies ? as_bytes(view) : NULL;
    if (view && (copies || views)) {
        bool was_collecting = pause_collector();
        value = read_packed(program, root, PyMemoryView_GET_BUFFER(view), views, lenient);
        if (was_collecting) PyGC_Enable();
    }
    Py_XDECREF(views);
    Py_XDECREF(view);
    return or_not_implemented(value);
}

static PyObject *codec_encode(PyObject *object, PyObject *args, PyObject *keywords) {
    Codec *self = (Codec *)object;
    const Program *program = &self->program;
    PyObject *value, *given = NULL;
    wide version = program->newest;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$O", (char *[]){"", "version", NULL},
                                     &value, &given) ||
        (given && !program->has_version) ||
        (given && given != Py_None && !unbox_integer(&(Number){0}, given, &version)) ||
        version < program->oldest || version > program->newest)
        return or_not_implemented(NULL);
    const Step *root = root_for(program, program->writes, (PyObject *)Py_TYPE(value));
    if (PyErr_Occurred()) return NULL;
    PyObject *data = write_packed(program, root ? root : program->steps, value, version,
                                  root ? 0 : self->last_size);
    if (!root) self->last_size = data ? PyBytes_GET_SIZE(data) : 0;
    return or_not_implemented(data);
}

static PyMethodDef methods[] = {
    {"decode", codec_decode, METH_VARARGS, "The value in a buffer, or NotImplemented."},
    {"encode", (PyCFunction)(void (*)(void))codec_encode, METH_VARARGS | METH_KEYWORDS,
     "The bytes of a value, or NotImplemented."},
    {NULL},
};

PyTypeObject packed_codec_class = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "opwire_speedups._engine.PackedCodec",
    .tp_basicsize = sizeof(Codec),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = codec_new,
    .tp_dealloc = codec_dealloc,
    .tp_traverse = codec_traverse,
    .tp_methods = methods,
};

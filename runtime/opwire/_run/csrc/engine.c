/* The Python module: the Engine, which is an instruction set with a pool, and sizes. */
#include "layer_steps.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ < 8
#error "the native backend needs a little-endian 64-bit machine"
#endif

static PyObject *engine_type;

bool require(bool holds, const char *problem) {
    if (!holds) PyErr_SetString(PyExc_ValueError, problem);
    return holds;
}

int to_count(PyObject *object, void *count) {
    Py_ssize_t value = PyNumber_AsSsize_t(object, NULL);
    if (value == -1 && PyErr_Occurred()) return 0;
    *(size_t *)count = (size_t)value;
    return require(value > 0 && value <= INT32_MAX, "a count is out of range");
}

int to_format(PyObject *name, void *format) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text) return 0;
    const Format *found = FORMATS;
    while (found->name && strcmp(found->name, text)) found++;
    *(const Format **)format = found;
    return require(found->name, "unknown tensor type");
}

static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    const char *name;
    size_t threads;
    if (!PyArg_ParseTuple(args, "sO&", &name, to_count, &threads)) return NULL;
    const Kernels *usable[MAX_INSTRUCTION_SETS], *kernels = NULL;
    for (int i = usable_kernels(usable); i--;)
        if (!strcmp(usable[i]->name, name)) kernels = usable[i];
    if (!require(kernels, "this processor lacks that instruction set") ||
        !require(threads <= MAX_THREADS, "too many threads"))
        return NULL;
    Engine *self = (Engine *)PyType_GenericAlloc(type, 0);
    if (self) {
        self->kernels = kernels;
        self->threads = (int)threads;
    }
    return (PyObject *)self;
}

static void engine_dealloc(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    if (((Engine *)object)->pool) pool_destroy(((Engine *)object)->pool);
    PyObject_Free(object);
    Py_DECREF(type);
}

Engine *engine_acquire(PyObject *object) {
    if (!require((PyObject *)Py_TYPE(object) == engine_type, "expected an Engine")) return NULL;
    Engine *self = (Engine *)object;
    if (self->pool && !pool_is_ours(self->pool)) { /* after a fork */
        pool_destroy(self->pool);
        self->pool = NULL;
        self->busy = false;
    }
    if (!require(!self->busy, "the engine is already running")) return NULL;
    if (!self->pool && !(self->pool = pool_create(self->threads)))
        return (Engine *)PyErr_NoMemory();
    self->busy = true;
    return self;
}

void engine_release(Engine *self) { self->busy = false; }

typedef struct {
    const Format *format;
    const uint8_t *source;
    uint8_t *packed;
    size_t rows, width;
} Packing;

static void pack_task(const void *argument, size_t strip, int thread) {
    const Packing *job = argument;
    size_t row = strip * STRIP;
    pack_strip(job->format, job->source + row * row_bytes(job->format, job->width),
               smaller(STRIP, job->rows - row), job->width,
               job->packed + packed_bytes(job->format, row, job->width));
}

static PyObject *engine_pack(PyObject *object, PyObject *args) {
    Packing job;
    Py_buffer source, packed;
    if (!PyArg_ParseTuple(args, "O&O&O&y*w*", to_format, &job.format, to_count, &job.rows, to_count,
                          &job.width, &source, &packed))
        return NULL;
    Engine *self = NULL;
    if (require(job.width % job.format->values == 0, "rows are not whole blocks") &&
        require((size_t)source.len == job.rows * row_bytes(job.format, job.width),
                "the source has the wrong size") &&
        require((size_t)packed.len == packed_bytes(job.format, job.rows, job.width),
                "the target has the wrong size") &&
        (self = engine_acquire(object))) {
        job.source = source.buf;
        job.packed = packed.buf;
        Py_BEGIN_ALLOW_THREADS
        pool_run(self->pool, pack_task, &job, ceil_div(job.rows, STRIP));
        Py_END_ALLOW_THREADS
        engine_release(self);
    }
    PyBuffer_Release(&source);
    PyBuffer_Release(&packed);
    return self ? Py_NewRef(Py_None) : NULL;
}

static PyObject *engine_matmul_scratch(PyObject *object, PyObject *args) {
    size_t tokens, width;
    if (!PyArg_ParseTuple(args, "O&O&", to_count, &tokens, to_count, &width)) return NULL;
    Scratch need = matmul_scratch(tokens, width);
    return PyLong_FromSize_t(scratch_bytes(need, ((Engine *)object)->threads));
}

static PyObject *engine_attention_scratch(PyObject *object, PyObject *args) {
    size_t heads, head_dim, capacity;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_count, &heads, to_count, &head_dim, to_count,
                          &capacity))
        return NULL;
    Scratch need = attention_scratch(heads, head_dim, capacity);
    return PyLong_FromSize_t(scratch_bytes(need, ((Engine *)object)->threads));
}

static PyObject *engine_winograd_scratch(PyObject *object, PyObject *args) {
    size_t patches, channels;
    if (!PyArg_ParseTuple(args, "O&O&", to_count, &patches, to_count, &channels)) return NULL;
    Scratch need = winograd_scratch(patches, channels);
    return PyLong_FromSize_t(scratch_bytes(need, ((Engine *)object)->threads));
}

static PyObject *engine_scaled_attention_scratch(PyObject *object, PyObject *args) {
    size_t keys, width, value_width;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_count, &keys, to_count, &width, to_count,
                          &value_width))
        return NULL;
    Scratch need = scaled_attention_scratch(keys, width, value_width);
    return PyLong_FromSize_t(scratch_bytes(need, ((Engine *)object)->threads));
}

static PyObject *engine_integer_convolution_scratch(PyObject *object, PyObject *args) {
    size_t rows, depth;
    if (!PyArg_ParseTuple(args, "O&O&", to_count, &rows, to_count, &depth)) return NULL;
    Scratch need = integer_convolution_scratch(rows, depth);
    return PyLong_FromSize_t(scratch_bytes(need, ((Engine *)object)->threads));
}

static PyObject *engine_recurrent_scratch(PyObject *object, PyObject *args) {
    size_t values;
    if (!PyArg_ParseTuple(args, "O&", to_count, &values)) return NULL;
    return PyLong_FromSize_t(scratch_bytes(recurrent_scratch(values), ((Engine *)object)->threads));
}

static PyObject *engine_exact_tokens(PyObject *object, PyObject *unused) {
    return PyLong_FromSize_t(exact_tokens(((Engine *)object)->kernels));
}

static PyObject *engine_span(PyObject *object, PyObject *unused) {
    return PyLong_FromSize_t(((Engine *)object)->kernels->layers->span);
}

static PyObject *engine_quantized_span(PyObject *object, PyObject *unused) {
    return PyLong_FromSize_t(((Engine *)object)->kernels->quantized.span);
}

static PyType_Spec ENGINE_SPEC = {
    .name = "opwire._run.csrc.engine.Engine",
    .basicsize = sizeof(Engine),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, engine_new},
            {Py_tp_dealloc, engine_dealloc},
            {Py_tp_methods,
             (PyMethodDef[]){
                 {"pack", engine_pack, METH_VARARGS, NULL},
                 {"matmul_scratch", engine_matmul_scratch, METH_VARARGS, NULL},
                 {"attention_scratch", engine_attention_scratch, METH_VARARGS, NULL},
                 {"winograd_scratch", engine_winograd_scratch, METH_VARARGS, NULL},
                 {"scaled_attention_scratch", engine_scaled_attention_scratch, METH_VARARGS, NULL},
                 {"integer_convolution_scratch", engine_integer_convolution_scratch, METH_VARARGS,
                  NULL},
                 {"recurrent_scratch", engine_recurrent_scratch, METH_VARARGS, NULL},
                 {"quantized_span", engine_quantized_span, METH_NOARGS, NULL},
                 {"exact_tokens", engine_exact_tokens, METH_NOARGS, NULL},
                 {"span", engine_span, METH_NOARGS, NULL},
                 {0},
             }},
            {0},
        },
};

static PyObject *packed_size(PyObject *module, PyObject *args) {
    const Format *format;
    size_t rows, width;
    if (!PyArg_ParseTuple(args, "O&O&O&", to_format, &format, to_count, &rows, to_count, &width))
        return NULL;
    return PyLong_FromSize_t(packed_bytes(format, rows, width));
}

/* Steals `list`, and returns it with one more name, or NULL. */
static PyObject *with_name(PyObject *list, const char *name) {
    PyObject *text = list ? PyUnicode_FromString(name) : NULL;
    if (!text || PyList_Append(list, text)) Py_CLEAR(list);
    Py_XDECREF(text);
    return list;
}

static PyObject *instruction_sets(PyObject *module, PyObject *unused) {
    const Kernels *usable[MAX_INSTRUCTION_SETS];
    PyObject *names = PyList_New(0);
    for (int i = 0, count = usable_kernels(usable); i < count; i++)
        names = with_name(names, usable[i]->name);
    return names;
}

static PyObject *tensor_types(PyObject *module, PyObject *unused) {
    PyObject *names = PyList_New(0);
    for (const Format *format = FORMATS; format->name; format++)
        names = with_name(names, format->name);
    return names;
}

static PyModuleDef MODULE = {
    PyModuleDef_HEAD_INIT,
    .m_name = "engine",
    .m_size = -1,
    .m_methods =
        (PyMethodDef[]){
            {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
            {"tensor_types", tensor_types, METH_NOARGS, NULL},
            {"packed_size", packed_size, METH_VARARGS, NULL},
            {0},
        },
};

PyMODINIT_FUNC PyInit_engine(void) {
    PyObject *module = PyModule_Create(&MODULE);
    PyObject *program_type = module ? PyType_FromSpec(&PROGRAM_SPEC) : NULL;
    engine_type = program_type ? PyType_FromSpec(&ENGINE_SPEC) : NULL;
    if (!engine_type || PyModule_AddObjectRef(module, "Engine", engine_type) ||
        PyModule_AddObjectRef(module, "Program", program_type) ||
        PyModule_AddIntMacro(module, MAX_THREADS) || PyModule_AddIntMacro(module, MAX_MATRICES))
        Py_CLEAR(module);
    Py_XDECREF(program_type);
    return module;
}

/* Keep a Program's steps and their buffers, and run them without the GIL. */
#include "steps.h"

#include "clock.h"

enum { SIGNAL_CHECK_NS = 100000000 };

bool program_hold(Program *self, PyObject *object, Access access, size_t size, Span *span) {
    Py_buffer buffer;
    PyObject *view = PyMemoryView_FromObject(object);
    bool ok =
        view && !PyList_Append(self->held, view) && !PyObject_GetBuffer(view, &buffer, (int)access);
    Py_XDECREF(view);
    if (!ok) return false;
    size_t bytes = (size_t)buffer.len;
    *span = (Span){buffer.buf, bytes / size};
    PyBuffer_Release(&buffer);
    return require(bytes && bytes % size == 0, "a buffer is not whole elements") &&
           require((uintptr_t)span->data % size == 0, "a buffer is not aligned");
}

static PyObject *program_add(Program *self, PyObject *args) {
    const char *name;
    PyObject *arguments;
    if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &arguments)) return NULL;
    Step step = {STEP_KINDS};
    while (step.kind->name && strcmp(step.kind->name, name)) step.kind++;
    if (!require(step.kind->name, "unknown kind of step") ||
        !step.kind->check(self, arguments, &step) ||
        !require(!self->sealed, "the program has already run"))
        return NULL;
    if (self->count == self->room) {
        size_t room = larger(16, 2 * self->room);
        Step *steps = PyMem_Realloc(self->steps, room * sizeof(Step));
        if (!steps) return PyErr_NoMemory();
        self->steps = steps;
        self->room = room;
    }
    self->steps[self->count] = step;
    return PyLong_FromSize_t(self->count++);
}

static bool has_room(const Program *self, size_t scratch, int threads) {
    for (size_t i = 0; i < self->count; i++)
        if (scratch_bytes(self->steps[i].need, threads) > scratch) return false;
    return true;
}

/* Run steps from `*next` until they end or it is time to look for signals. Returns
 * false at an id that is out of range, with `*next` still at that step. */
static bool run_some(const Program *self, Context *context, size_t *next) {
    int64_t until = now_ns() + SIGNAL_CHECK_NS;
    while (*next < self->count) {
        const Step *step = &self->steps[*next];
        context->need = step->need;
        if (!step->kind->run(step, context)) return false;
        ++*next;
        if (step->can_be_long && now_ns() >= until) break;
    }
    return true;
}

static PyObject *program_run(Program *self, PyObject *args) {
    PyObject *engine_object;
    Py_buffer scratch;
    Py_ssize_t past;
    if (!PyArg_ParseTuple(args, "Ow*n", &engine_object, &scratch, &past)) return NULL;
    Engine *engine = engine_acquire(engine_object);
    bool ok =
        engine && require(past >= 0 && (size_t)past <= self->most_past, "the cache is too small") &&
        require((uintptr_t)scratch.buf % 64 == 0, "the scratch is not aligned") &&
        require(has_room(self, (size_t)scratch.len, engine->threads), "the scratch is too small");
    self->sealed = true;
    size_t next = 0;
    for (bool in_range = true; ok && in_range && next < self->count;) {
        Context context = {engine->kernels, engine->pool, engine->threads,
                           scratch.buf,     (size_t)past, self->steps + self->count};
        Py_BEGIN_ALLOW_THREADS
        in_range = run_some(self, &context, &next);
        Py_END_ALLOW_THREADS
        ok = !PyErr_CheckSignals();
    }
    if (engine) engine_release(engine);
    PyBuffer_Release(&scratch);
    return ok ? PyLong_FromSize_t(next) : NULL;
}

static PyObject *program_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Program *self = (Program *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->most_past = SIZE_MAX;
    if (!(self->held = PyList_New(0))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void program_dealloc(Program *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    Py_XDECREF(self->held);
    PyMem_Free(self->steps);
    PyObject_Free(self);
    Py_DECREF(type);
}

PyType_Spec PROGRAM_SPEC = {
    .name = "opwire._run.csrc.engine.Program",
    .basicsize = sizeof(Program),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, program_new},
            {Py_tp_dealloc, program_dealloc},
            {Py_tp_methods,
             (PyMethodDef[]){
                 {"add", (PyCFunction)program_add, METH_VARARGS, NULL},
                 {"run", (PyCFunction)program_run, METH_VARARGS, NULL},
                 {0},
             }},
            {0},
        },
};

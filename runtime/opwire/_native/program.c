/* The Program type: a list of steps that runs in one call.
 *
 * This is the only way into the kernels, so every size and alignment is checked here as
 * a step is added, and every buffer is held for as long as the program lives. The
 * signatures are in engine.pyi. */
#include "engine.h"

#include <time.h>

enum { SIGNAL_CHECK_MS = 100 };

typedef struct {
    enum { STEP_MATMUL, STEP_ATTENTION, STEP_ROWS, STEP_ANGLES, STEP_APPEND, STEP_EMBED } kind;
    union {
        MatmulStep matmul;
        AttentionStep attention;
        RowStep rows;
        AnglesStep angles;
        AppendStep append;
        EmbedStep embed;
    };
} Step;

typedef struct {
    PyObject_HEAD
    Step *steps;
    size_t count, room;
    PyObject *held; /* a list of memoryviews */
    size_t scratch; /* the most bytes that a step needs with `threads` */
    int threads;
    size_t most_past; /* that every cache has room for */
    bool sealed;      /* once it has run, since a run reads the steps without the GIL */
} Program;

typedef struct {
    void *data;
    size_t count; /* of elements */
} Span;

typedef enum { READ = PyBUF_SIMPLE, WRITE = PyBUF_WRITABLE } Access;

/* Hold a contiguous, aligned, non-empty buffer of elements of `size` bytes. */
static bool hold(Program *self, PyObject *object, Access access, size_t size, Span *span) {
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

static bool hold_floats(Program *self, PyObject *object, Access access, Span *span) {
    return hold(self, object, access, sizeof(float), span);
}

/* The number of rows in `span`, which must be whole. */
static bool count_rows(Span span, size_t width, size_t *rows) {
    *rows = span.count / width;
    return require(span.count % width == 0 && *rows <= INT32_MAX, "a buffer is not whole rows");
}

static bool has_size(Span span, size_t count) {
    return require(span.count == count, "a buffer has the wrong size");
}

static PyObject *add(Program *self, Step step) {
    if (!require(!self->sealed, "the program has already run")) return NULL;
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

static bool read_matrix(Program *self, PyObject *item, const MatmulStep *step, Matrix *matrix) {
    const Format *format;
    PyObject *packed_object, *out_object;
    Span packed, out;
    if (!require(PyTuple_Check(item), "a matrix is not a tuple") ||
        !PyArg_ParseTuple(item, "O&OO", to_format, &format, &packed_object, &out_object) ||
        !require(step->width % format->values == 0, "rows are not whole blocks") ||
        !hold(self, packed_object, READ, 32, &packed) ||
        !hold_floats(self, out_object, WRITE, &out) ||
        !count_rows(out, step->tokens, &matrix->rows) ||
        !has_size(packed, packed_bytes(format, matrix->rows, step->width) / 32))
        return false;
    matrix->layout = format->layout;
    matrix->strips = packed.data;
    matrix->out = out.data;
    return true;
}

static PyObject *add_matmul(Program *self, PyObject *args) {
    PyObject *x_object, *matrices;
    MatmulStep step;
    Span x;
    if (!PyArg_ParseTuple(args, "OO&O!", &x_object, to_count, &step.width, &PyTuple_Type,
                          &matrices) ||
        !hold_floats(self, x_object, READ, &x) || !count_rows(x, step.width, &step.tokens))
        return NULL;
    step.x = x.data;
    step.count = (size_t)PyTuple_Size(matrices);
    if (!require(step.count <= MAX_MATRICES, "too many matrices")) return NULL;
    for (size_t m = 0; m < step.count; m++)
        if (!read_matrix(self, PyTuple_GetItem(matrices, (Py_ssize_t)m), &step, &step.matrices[m]))
            return NULL;
    return add(self, (Step){STEP_MATMUL, .matmul = step});
}

static PyObject *add_attention(Program *self, PyObject *args) {
    PyObject *objects[4];
    AttentionStep step;
    Attention *a = &step.attention;
    Span q, k, v, out;
    int causal;
    Py_ssize_t window, appended;
    if (!PyArg_ParseTuple(args, "OOOOO&O&O&pnn", &objects[0], &objects[1], &objects[2], &objects[3],
                          to_count, &a->heads, to_count, &a->kv_heads, to_count, &a->head_dim,
                          &causal, &window, &appended) ||
        !hold_floats(self, objects[0], READ, &q) || !hold_floats(self, objects[1], READ, &k) ||
        !hold_floats(self, objects[2], READ, &v) || !hold_floats(self, objects[3], WRITE, &out) ||
        !require(a->heads % a->kv_heads == 0, "heads are not a multiple of kv_heads") ||
        !count_rows(q, a->heads * a->head_dim, &a->queries) ||
        !count_rows(k, a->kv_heads * a->head_dim, &step.capacity) || !has_size(v, k.count) ||
        !has_size(out, q.count) ||
        !require(window == 0 || (window > 0 && causal), "a window must be causal") ||
        !require((size_t)appended <= step.capacity, "the cache is too small"))
        return NULL;
    a->q = q.data, a->k = k.data, a->v = v.data, a->out = out.data;
    a->causal = causal;
    a->window = (size_t)window;
    step.grows = appended > 0;
    a->keys = step.grows ? (size_t)appended : step.capacity;
    if (!require(!causal || a->keys >= a->queries, "there are fewer keys than queries"))
        return NULL;
    if (step.grows) self->most_past = smaller(self->most_past, step.capacity - a->keys);
    return add(self, (Step){STEP_ATTENTION, .attention = step});
}

/* Parse what all row steps start with: x, other (or None), out, and the width. */
static bool read_rows(Program *self, PyObject *const objects[3], RowStep *step) {
    Span x, other = {0}, out;
    if (!hold_floats(self, objects[0], READ, &x) ||
        (objects[1] != Py_None && !hold_floats(self, objects[1], READ, &other)) ||
        !hold_floats(self, objects[2], WRITE, &out) || !has_size(out, x.count) ||
        !count_rows(x, step->width, &step->rows))
        return false;
    step->x = x.data;
    step->other = other.data;
    step->other_size = other.count;
    step->out = out.data;
    return true;
}

static PyObject *add_rows(Program *self, const RowStep *step, bool other_fits) {
    if (!require(other_fits, "the second operand has the wrong size")) return NULL;
    return add(self, (Step){STEP_ROWS, .rows = *step});
}

#define ROW_ARGUMENTS &objects[0], &objects[1], &objects[2], to_count, &step.width

static PyObject *add_rms_norm(Program *self, PyObject *args) {
    PyObject *objects[3];
    RowStep step = {.kind = ROW_RMS_NORM};
    if (!PyArg_ParseTuple(args, "OOOO&f", ROW_ARGUMENTS, &step.eps) ||
        !read_rows(self, objects, &step))
        return NULL;
    return add_rows(self, &step, step.other_size == step.width);
}

static bool to_choice(const char *name, const char *const names[], int count, int *choice) {
    for (*choice = 0; *choice < count && strcmp(names[*choice], name);) ++*choice;
    return require(*choice < count, "unknown function");
}

static PyObject *add_binary(Program *self, PyObject *args) {
    static const char *const names[BINARY_COUNT] = {"add", "sub", "mul", "div"};
    PyObject *objects[3];
    RowStep step = {.kind = ROW_BINARY};
    const char *name;
    int choice;
    if (!PyArg_ParseTuple(args, "OOOO&s", ROW_ARGUMENTS, &name) ||
        !to_choice(name, names, BINARY_COUNT, &choice) || !read_rows(self, objects, &step))
        return NULL;
    step.binary = (Binary)choice;
    return add_rows(self, &step,
                    step.other && (step.other_size == 1 || step.other_size % step.width == 0));
}

static PyObject *add_activation(Program *self, PyObject *args) {
    static const char *const names[ACT_COUNT] = {"silu", "gelu_tanh", "gelu_erf", "relu"};
    PyObject *objects[3];
    RowStep step = {.kind = ROW_ACTIVATE};
    const char *name;
    int choice;
    if (!PyArg_ParseTuple(args, "OOOO&s", ROW_ARGUMENTS, &name) ||
        !to_choice(name, names, ACT_COUNT, &choice) || !read_rows(self, objects, &step))
        return NULL;
    step.activation = (Activation)choice;
    return add_rows(self, &step, !step.other || step.other_size == step.rows * step.width);
}

static PyObject *add_rope(Program *self, PyObject *args) {
    PyObject *objects[3];
    RowStep step = {.kind = ROW_ROPE};
    if (!PyArg_ParseTuple(args, "OOOO&O&", ROW_ARGUMENTS, to_count, &step.rope.pairs) ||
        !read_rows(self, objects, &step) ||
        !require(2 * step.rope.pairs <= step.width, "more pairs than a head has"))
        return NULL;
    size_t tokens = step.rope.tokens = step.other_size / (2 * step.rope.pairs);
    return add_rows(self, &step, tokens && step.rows % tokens == 0);
}

static PyObject *add_angles(Program *self, PyObject *args) {
    PyObject *objects[3];
    Span positions, frequencies, out;
    size_t tokens;
    if (!PyArg_ParseTuple(args, "OOO", &objects[0], &objects[1], &objects[2]) ||
        !hold(self, objects[0], READ, sizeof(int64_t), &positions) ||
        !hold(self, objects[1], READ, sizeof(double), &frequencies) ||
        !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(out, 2 * frequencies.count, &tokens) || !has_size(positions, tokens))
        return NULL;
    AnglesStep step = {positions.data, frequencies.data, tokens, frequencies.count, out.data};
    return add(self, (Step){STEP_ANGLES, .angles = step});
}

static PyObject *add_append(Program *self, PyObject *args) {
    PyObject *rows_object, *cache_object;
    AppendStep step;
    Span rows, cache;
    size_t capacity;
    if (!PyArg_ParseTuple(args, "OOO&", &rows_object, &cache_object, to_count, &step.row_bytes) ||
        !hold(self, rows_object, READ, 1, &rows) || !hold(self, cache_object, WRITE, 1, &cache) ||
        !count_rows(rows, step.row_bytes, &step.tokens) ||
        !count_rows(cache, step.row_bytes, &capacity) ||
        !require(step.tokens <= capacity, "the cache is too small"))
        return NULL;
    step.rows = rows.data;
    step.cache = cache.data;
    self->most_past = smaller(self->most_past, capacity - step.tokens);
    return add(self, (Step){STEP_APPEND, .append = step});
}

static PyObject *add_embed(Program *self, PyObject *args) {
    PyObject *objects[3];
    EmbedStep step;
    Span ids, table, out;
    if (!PyArg_ParseTuple(args, "OOOO&O&", &objects[0], &objects[1], &objects[2], to_count,
                          &step.width, to_format, &step.format) ||
        !require(step.width % step.format->values == 0, "rows are not whole blocks") ||
        !hold(self, objects[0], READ, sizeof(int64_t), &ids) ||
        !hold(self, objects[1], READ, 1, &table) || !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(table, row_bytes(step.format, step.width), &step.rows) ||
        !count_rows(out, step.width, &step.tokens) || !has_size(ids, step.tokens))
        return NULL;
    step.ids = ids.data;
    step.table = table.data;
    step.out = out.data;
    return add(self, (Step){STEP_EMBED, .embed = step});
}

static size_t scratch_for(Program *self, int threads) {
    for (size_t i = 0; self->threads != threads && i < self->count; i++) {
        const Step *step = &self->steps[i];
        Scratch need = {0};
        if (step->kind == STEP_MATMUL)
            need = matmul_scratch(step->matmul.tokens, step->matmul.width);
        if (step->kind == STEP_ATTENTION)
            need = attention_scratch(step->attention.attention.heads,
                                     step->attention.attention.head_dim, step->attention.capacity);
        self->scratch = larger(i ? self->scratch : 0, scratch_bytes(need, threads));
    }
    self->threads = threads;
    return self->scratch;
}

static int64_t now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* Run steps from `*next` until they end or it is time to look for signals. Returns
 * false at an id that is out of range, with `*next` still at that step. */
static bool run_some(const Program *self, const Context *context, size_t *next) {
    int64_t until = now_ms() + SIGNAL_CHECK_MS;
    while (*next < self->count) {
        const Step *step = &self->steps[*next];
        switch (step->kind) {
        case STEP_MATMUL: run_matmul(&step->matmul, context); break;
        case STEP_ATTENTION: run_attention(&step->attention, context); break;
        case STEP_ROWS: run_rows(&step->rows, context); break;
        case STEP_ANGLES: run_angles(&step->angles); break;
        case STEP_APPEND: run_append(&step->append, context); break;
        case STEP_EMBED:
            if (!run_embed(&step->embed)) return false;
        }
        ++*next;
        if (step->kind == STEP_MATMUL && now_ms() >= until) break;
    }
    return true;
}

static PyObject *program_run(Program *self, PyObject *args) {
    PyObject *engine_object;
    Py_buffer scratch;
    Py_ssize_t past;
    if (!PyArg_ParseTuple(args, "Ow*n", &engine_object, &scratch, &past)) return NULL;
    Engine *engine = engine_acquire(engine_object);
    bool ok = engine &&
              require(past >= 0 && (size_t)past <= self->most_past, "the cache is too small") &&
              require((uintptr_t)scratch.buf % 64 == 0, "the scratch is not aligned") &&
              require((size_t)scratch.len >= scratch_for(self, engine->threads),
                      "the scratch is too small");
    self->sealed = true;
    size_t next = 0;
    for (bool in_range = true; ok && in_range && next < self->count;) {
        Context context = {engine->kernels, engine->pool, scratch.buf, (size_t)past};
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

#define METHOD(name, function) {name, (PyCFunction)function, METH_VARARGS, NULL}

PyType_Spec PROGRAM_SPEC = {
    .name = "opwire._native.engine.Program",
    .basicsize = sizeof(Program),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, program_new},
            {Py_tp_dealloc, program_dealloc},
            {Py_tp_methods,
             (PyMethodDef[]){
                 METHOD("matmul", add_matmul),
                 METHOD("attention", add_attention),
                 METHOD("rms_norm", add_rms_norm),
                 METHOD("binary", add_binary),
                 METHOD("activation", add_activation),
                 METHOD("rope", add_rope),
                 METHOD("angles", add_angles),
                 METHOD("append", add_append),
                 METHOD("embed", add_embed),
                 METHOD("run", program_run),
                 {0},
             }},
            {0},
        },
};

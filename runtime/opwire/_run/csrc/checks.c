/* The methods that add a step to a Program, whose signatures are in engine.pyi.
 *
 * They are the only way into the kernels, so every size and alignment is checked here. */
#include "program.h"

static bool hold_floats(Program *self, PyObject *object, Access access, Span *span) {
    return program_hold(self, object, access, sizeof(float), span);
}

/* The number of rows in `span`, which must be whole. */
static bool count_rows(Span span, size_t width, size_t *rows) {
    *rows = span.count / width;
    return require(span.count % width == 0 && *rows <= INT32_MAX, "a buffer is not whole rows");
}

static bool has_size(Span span, size_t count) {
    return require(span.count == count, "a buffer has the wrong size");
}

static bool read_matrix(Program *self, PyObject *item, const MatmulStep *step, Matrix *matrix) {
    const Format *format;
    PyObject *packed_object, *out_object;
    Span packed, out;
    if (!require(PyTuple_Check(item), "a matrix is not a tuple") ||
        !PyArg_ParseTuple(item, "O&OO", to_format, &format, &packed_object, &out_object) ||
        !require(step->width % format->values == 0, "rows are not whole blocks") ||
        !program_hold(self, packed_object, READ, 32, &packed) ||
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
    if (!require(step.count && step.count <= MAX_MATRICES, "no matrices, or too many")) return NULL;
    for (size_t m = 0; m < step.count; m++)
        if (!read_matrix(self, PyTuple_GetItem(matrices, (Py_ssize_t)m), &step, &step.matrices[m]))
            return NULL;
    Scratch need = matmul_scratch(step.tokens, step.width);
    return program_add(self, (Step){STEP_MATMUL, need, .matmul = step});
}

static PyObject *add_dots(Program *self, PyObject *args) {
    PyObject *objects[3];
    DotsStep step;
    Span x, matrix, out;
    if (!PyArg_ParseTuple(args, "OOOO&", &objects[0], &objects[1], &objects[2], to_count,
                          &step.width) ||
        !hold_floats(self, objects[0], READ, &x) || !hold_floats(self, objects[1], READ, &matrix) ||
        !hold_floats(self, objects[2], WRITE, &out) || !count_rows(x, step.width, &step.tokens) ||
        !count_rows(matrix, step.width, &step.rows) || !has_size(out, step.tokens * step.rows))
        return NULL;
    step.x = x.data;
    step.matrix = matrix.data;
    step.out = out.data;
    return program_add(self, (Step){STEP_DOTS, .dots = step});
}

static PyObject *add_attention(Program *self, PyObject *args) {
    PyObject *objects[4];
    AttentionStep step;
    Attention *a = &step.attention;
    Span q, k, v, out;
    size_t capacity;
    int causal;
    Py_ssize_t window, appended;
    if (!PyArg_ParseTuple(args, "OOOOO&O&O&pnn", &objects[0], &objects[1], &objects[2], &objects[3],
                          to_count, &a->heads, to_count, &a->kv_heads, to_count, &a->head_dim,
                          &causal, &window, &appended) ||
        !hold_floats(self, objects[0], READ, &q) || !hold_floats(self, objects[1], READ, &k) ||
        !hold_floats(self, objects[2], READ, &v) || !hold_floats(self, objects[3], WRITE, &out) ||
        !require(a->heads % a->kv_heads == 0, "heads are not a multiple of kv_heads") ||
        !count_rows(q, a->heads * a->head_dim, &a->queries) ||
        !count_rows(k, a->kv_heads * a->head_dim, &capacity) || !has_size(v, k.count) ||
        !has_size(out, q.count) ||
        !require(window == 0 || (window > 0 && causal), "a window must be causal") ||
        !require((size_t)appended <= capacity, "the cache is too small"))
        return NULL;
    a->q = q.data, a->k = k.data, a->v = v.data, a->out = out.data;
    a->causal = causal;
    a->window = (size_t)window;
    step.grows = appended > 0;
    a->keys = step.grows ? (size_t)appended : capacity;
    if (!require(!causal || a->keys >= a->queries, "there are fewer keys than queries"))
        return NULL;
    if (step.grows) self->most_past = smaller(self->most_past, capacity - a->keys);
    Scratch need = attention_scratch(a->heads, a->head_dim, capacity);
    return program_add(self, (Step){STEP_ATTENTION, need, .attention = step});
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
    return program_add(self, (Step){STEP_ROWS, .rows = *step});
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
        !program_hold(self, objects[0], READ, sizeof(int64_t), &positions) ||
        !program_hold(self, objects[1], READ, sizeof(double), &frequencies) ||
        !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(out, 2 * frequencies.count, &tokens) || !has_size(positions, tokens))
        return NULL;
    AnglesStep step = {positions.data, frequencies.data, tokens, frequencies.count, out.data};
    return program_add(self, (Step){STEP_ANGLES, .angles = step});
}

static PyObject *add_append(Program *self, PyObject *args) {
    PyObject *rows_object, *cache_object;
    AppendStep step;
    Span rows, cache;
    size_t capacity;
    if (!PyArg_ParseTuple(args, "OOO&", &rows_object, &cache_object, to_count, &step.row_bytes) ||
        !program_hold(self, rows_object, READ, 1, &rows) ||
        !program_hold(self, cache_object, WRITE, 1, &cache) ||
        !count_rows(rows, step.row_bytes, &step.tokens) ||
        !count_rows(cache, step.row_bytes, &capacity) ||
        !require(step.tokens <= capacity, "the cache is too small"))
        return NULL;
    step.rows = rows.data;
    step.cache = cache.data;
    self->most_past = smaller(self->most_past, capacity - step.tokens);
    return program_add(self, (Step){STEP_APPEND, .append = step});
}

static PyObject *add_embed(Program *self, PyObject *args) {
    PyObject *objects[3];
    EmbedStep step;
    Span ids, table, out;
    if (!PyArg_ParseTuple(args, "OOOO&O&", &objects[0], &objects[1], &objects[2], to_count,
                          &step.width, to_format, &step.format) ||
        !require(step.width % step.format->values == 0, "rows are not whole blocks") ||
        !program_hold(self, objects[0], READ, sizeof(int64_t), &ids) ||
        !program_hold(self, objects[1], READ, 1, &table) ||
        !hold_floats(self, objects[2], WRITE, &out) ||
        !count_rows(table, row_bytes(step.format, step.width), &step.rows) ||
        !count_rows(out, step.width, &step.tokens) || !has_size(ids, step.tokens))
        return NULL;
    step.ids = ids.data;
    step.table = table.data;
    step.out = out.data;
    return program_add(self, (Step){STEP_EMBED, .embed = step});
}

#define METHOD(name, function) {name, (PyCFunction)function, METH_VARARGS, NULL}

PyMethodDef PROGRAM_METHODS[] = {
    METHOD("matmul", add_matmul),       METHOD("dots", add_dots),
    METHOD("attention", add_attention), METHOD("rms_norm", add_rms_norm),
    METHOD("binary", add_binary),       METHOD("activation", add_activation),
    METHOD("rope", add_rope),           METHOD("angles", add_angles),
    METHOD("append", add_append),       METHOD("embed", add_embed),
    METHOD("run", program_run),         {0},
};

/* Check the arguments that several layers take. */
#include "layer_steps.h"

void *program_allocate(Program *self, size_t bytes) {
    PyObject *block = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes);
    void *data = block && !PyList_Append(self->held, block) ? PyByteArray_AsString(block) : NULL;
    Py_XDECREF(block);
    return data ? memset(data, 0, bytes) : NULL;
}

bool hold_strided(Program *self, PyObject *object, Access access, size_t size, Strided *array) {
    Py_buffer buffer;
    PyObject *view = PyMemoryView_FromObject(object);
    bool ok = view && !PyList_Append(self->held, view) &&
              !PyObject_GetBuffer(view, &buffer, (int)access | PyBUF_STRIDES);
    Py_XDECREF(view);
    if (!ok) return false;
    *array = (Strided){buffer.buf, (size_t)buffer.ndim};
    ok = (size_t)buffer.itemsize == size && (uintptr_t)buffer.buf % size == 0 && buffer.len &&
         array->rank && array->rank <= MAX_AXES;
    for (size_t axis = 0; ok && axis < array->rank; axis++) {
        array->shape[axis] = (size_t)buffer.shape[axis];
        array->strides[axis] = buffer.strides[axis] / buffer.itemsize;
        ok = buffer.strides[axis] % buffer.itemsize == 0;
    }
    PyBuffer_Release(&buffer);
    return require(ok,
                   "an array is empty, has too many axes, or has the wrong or unaligned elements");
}

bool hold_optional(Program *self, PyObject *object, Span *span) {
    *span = (Span){0};
    return object == Py_None || hold_floats(self, object, READ, span);
}

bool read_curve(const char *name, Epilogue *e) {
    static const char *const names[CURVE_COUNT] = {"none",      "clamp",        "leaky",     "silu",
                                                   "gelu_tanh", "gelu_erf",     "sigmoid",   "tanh",
                                                   "sqrt",      "hard_sigmoid", "hard_swish"};
    int curve;
    if (!to_choice(name, names, CURVE_COUNT, &curve)) return false;
    e->curve = (Curve)curve;
    return true;
}

bool read_signs(const char *signs, Epilogue *e) {
    if (!require((e->term_count = strlen(signs)) <= MAX_TERMS, "there are too many terms"))
        return false;
    for (size_t i = 0; i < e->term_count; i++) e->factors |= (uint32_t)(signs[i] == '*') << i;
    return true;
}

bool read_epilogue(Program *self, PyObject *tuple, Epilogue *e, size_t *rows, size_t *sets) {
    PyObject *objects[3];
    Span out, terms, residual;
    const char *signs, *name;
    if (!require(PyTuple_Check(tuple), "an epilogue is not a tuple") ||
        !PyArg_ParseTuple(tuple, "OO&OsOsff", &objects[0], to_count, &e->channels, &objects[1],
                          &signs, &objects[2], &name, &e->a, &e->b) ||
        !read_curve(name, e) || !read_signs(signs, e) ||
        !hold_floats(self, objects[0], WRITE, &out) || !count_rows(out, e->channels, rows) ||
        !hold_optional(self, objects[1], &terms) || !hold_optional(self, objects[2], &residual))
        return false;
    size_t each = e->term_count * e->channels;
    size_t count = sets && each ? larger(1, terms.count / each) : 1;
    if (sets) *sets = count;
    e->out = out.data;
    e->terms = terms.data, e->residual = residual.data;
    return has_size(terms, count * each) && (!residual.data || has_size(residual, out.count)) &&
           require(*rows % count == 0, "the rows do not share the terms evenly");
}

static int to_padding(PyObject *object, void *padding) {
    *(size_t *)padding = PyLong_AsSize_t(object);
    return !PyErr_Occurred() && require(*(size_t *)padding <= INT32_MAX, "a padding is too large");
}

int to_axis(PyObject *tuple, void *axis) {
    Axis *a = axis;
    return require(PyTuple_Check(tuple), "an axis is not a tuple") &&
           PyArg_ParseTuple(tuple, "O&O&O&O&O&O&O&O&", to_count, &a->length, to_count,
                            &a->positions, to_count, &a->kernel, to_count, &a->stride, to_count,
                            &a->dilation, to_padding, &a->before, to_padding, &a->counted_before,
                            to_padding, &a->counted_after) &&
           require(a->counted_before <= a->before, "more padding counts than there is");
}

bool fit_images(Span x, const Axis *down, const Axis *across, size_t channels, size_t rows,
                size_t *images) {
    size_t pixels;
    return count_rows(x, channels, &pixels) &&
           count_rows((Span){NULL, pixels}, down->length * across->length, images) &&
           require(rows % *images == 0 && rows / *images == down->positions * across->positions,
                   "the result has the wrong size");
}

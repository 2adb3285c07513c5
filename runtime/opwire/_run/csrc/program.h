/* The Program type: a list of steps that runs in one call. program.c keeps and runs the
 * steps, and checks.c makes them from their arguments. */
#pragma once

#include "engine.h"

typedef struct {
    PyObject_HEAD
    Step *steps;
    size_t count, room;
    PyObject *held;   /* a list of memoryviews */
    size_t most_past; /* that every cache has room for */
    bool sealed;      /* once it has run, since a run reads the steps without the GIL */
} Program;

typedef struct {
    void *data;
    size_t count; /* of elements */
} Span;

typedef enum { READ = PyBUF_SIMPLE, WRITE = PyBUF_WRITABLE } Access;

/* Hold a contiguous, aligned, non-empty buffer of elements of `size` bytes, for as long
 * as the program lives. False with an exception set. */
bool program_hold(Program *self, PyObject *object, Access access, size_t size, Span *span);

/* The index of the new step, or NULL with an exception set. */
PyObject *program_add(Program *self, Step step);

PyObject *program_run(Program *self, PyObject *args);

extern PyMethodDef PROGRAM_METHODS[];

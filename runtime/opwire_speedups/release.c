/* A destructor for the generated classes.
 *
 * Python's own is ready for dictionaries, weak references and any chain of bases. Freeing a graph
 * with it takes longer than reading the graph did.
 */
#include "release.h"

#if defined(Py_REF_DEBUG) || defined(Py_GIL_DISABLED) /* which count references their own way */

void adopt_class(PyTypeObject *class) {}

#else

#define SHALLOW 16 /* levels that any stack has room for */

static void release_record(PyObject *record);

/* Most tuples belong to one record, and end with it. */
INLINE void release_field(PyObject *field) {
    if (!field) return;
    if (!PyTuple_CheckExact(field) || Py_REFCNT(field) != 1) {
        Py_DECREF(field);
        return;
    }
    PyObject_GC_UnTrack(field);
    for (Py_ssize_t i = 0; i < Py_SIZE(field); i++) Py_XDECREF(items_of(field)[i]);
    PyObject_GC_Del(field);
}

INLINE void free_record(PyObject *record) {
    PyTypeObject *class = Py_TYPE(record), *ours = class;
    /* A subclass has freed what it adds. A finalizer may have changed the class to a like one. */
    while (unlikely(ours->tp_dealloc != release_record) && slot_count(ours->tp_base))
        ours = ours->tp_base;
    for (Py_ssize_t i = 0; i < slot_count(ours); i++) release_field(slots_of(record)[i]);
    PyObject_GC_Del(record);
    Py_DECREF(class);
}

static void release_record(PyObject *record) {
    static int depth; /* of all threads together, which errs on the safe side */
    if (unlikely(Py_TYPE(record)->tp_finalize)) { /* somebody has added a `__del__` */
        if (!PyObject_GC_IsTracked(record)) PyObject_GC_Track(record);
        if (PyObject_CallFinalizerFromDealloc(record) < 0) return;
    }
    PyObject_GC_UnTrack(record);
    if (likely(++depth <= SHALLOW)) {
        free_record(record);
    } else { /* the interpreter puts off what lies too deep */
        Py_TRASHCAN_BEGIN(record, release_record);
        free_record(record);
        Py_TRASHCAN_END;
    }
    depth--;
}

void adopt_class(PyTypeObject *class) {
    /* With no slots, Python would take the change for one of layout, and refuse `__class__ =`. */
    if (slot_count(class)) class->tp_dealloc = release_record;
}

#endif

/* Share equal records within one FlatBuffer. A tree of expressions repeats its types and leaves,
 * and making and freeing them all would take longer than the rest of reading it.
 *
 * Each cache is an array of recent records, indexed by a hash. The value that is being read owns
 * them.
 */
#pragma once

#include "layout.h"
#include "make.h"

/* A table that refers to nothing. It is recognized by its bytes, before it is read. */
typedef struct {
    PyObject *value;
    const uint8_t *table, *vtable;
    size_t size;
} Leaf;

typedef struct {
    Leaf seen[1 << 6];
} Leaves;

/* Any other is recognized by its fields, after it is read. */
typedef struct {
    PyObject *seen[1 << 8];
} Records;

INLINE Leaf *leaf_entry(Leaves *leaves, Leaf leaf) {
    size_t size = leaf.size;
    uint64_t body = size >= 12 ? load(leaf.table + 4, 8) : size >= 8 ? load(leaf.table + 4, 4) : 0;
    uint64_t hash = scramble(scramble(body) + (uintptr_t)leaf.vtable + (uintptr_t)leaf.table % 8);
    return &leaves->seen[hash >> (64 - 6)];
}

/* They must be aligned alike, or the same bytes could be valid in only one place. */
INLINE bool is_same_leaf(Leaf seen, Leaf found, const Type *type) {
    return seen.vtable == found.vtable && Py_IS_TYPE(seen.value, (PyTypeObject *)type->value) &&
           (seen.table - found.table) % 8 == 0 && seen.size == found.size &&
           same_bytes(seen.table + 4, found.table + 4, found.size - 4);
}

/* Swap a record that has just been filled for a recent one with the very same parts. */
INLINE void share_record(Records *records, PyObject **target) {
    PyObject *record = *target, **parts = fields_of(record);
    Py_ssize_t count = field_count(Py_TYPE(record));
    uint64_t hash = (uintptr_t)Py_TYPE(record);
    for (Py_ssize_t i = 0; i < count; i++) hash = 31 * hash + (uintptr_t)parts[i];
    PyObject **seen = &records->seen[scramble(hash) >> (64 - 8)];
    bool is_same = *seen && Py_IS_TYPE(*seen, Py_TYPE(record));
    for (Py_ssize_t i = 0; is_same && i < count; i++) is_same = fields_of(*seen)[i] == parts[i];
    if (!is_same) {
        *seen = record;
        return;
    }
    *target = Py_NewRef(*seen);
    Py_DECREF(record); /* which frees no field, so everything in the caches stays alive */
}

/* The vtables that a FlatBuffer has so far, so that equal ones are written once. */
#pragma once

#include "layout.h"

/* A hash table with open addressing. An empty entry has the position 0. */
typedef struct {
    struct Known {
        uint32_t hash, position;
    } *entries;
    size_t count, size;
} Vtables;

static inline bool make_room(Vtables *known) {
    if (likely(2 * known->count < known->size)) return true;
    size_t size = known->size ? 2 * known->size : 64;
    struct Known *entries = PyMem_Calloc(size, sizeof *entries);
    if (!entries) return PyErr_NoMemory();
    for (struct Known *old = known->entries; known->size--; old++) {
        size_t at = old->hash;
        while (old->position && entries[at & (size - 1)].position) at++;
        if (old->position) entries[at & (size - 1)] = *old;
    }
    PyMem_Free(known->entries);
    *known = (Vtables){entries, known->count, size};
    return true;
}

/* Where `file` has this vtable. If nowhere, it is noted at `next`, for the caller to write. */
static inline size_t intern_vtable(Vtables *known, const char *file, const uint16_t *vtable,
                                   size_t next) {
    if (!make_room(known)) return 0;
    uint64_t state = 0;
    for (size_t i = 0; i < vtable[0] / 2; i++) state = scramble(state + vtable[i]);
    uint32_t hash = state >> 32;
    for (size_t at = hash;; at++) {
        struct Known *entry = &known->entries[at & (known->size - 1)];
        if (!entry->position) {
            *entry = (struct Known){hash, next};
            known->count++;
            return next;
        }
        const char *other = file + entry->position;
        if (entry->hash == hash && !memcmp(other, vtable, 2) && !memcmp(other, vtable, vtable[0]))
            return entry->position;
    }
}

/* The types of a FlatBuffers schema, in the form that its reader and writer walk. */
#pragma once

#include "objects.h"

typedef enum {
    UNSIGNED,
    SIGNED,
    FLOAT,
    BOOL,
    ENUM,
    STRING,
    BYTES,
    UNIT,  /* a record without fields */
    ITEMS, /* a list or an array */
    RECORD,
    UNION,
    END, /* follows the last part of a record, and the one part of ITEMS */
} Kind;

typedef struct Type Type;

/* A record's field, a list's item, an enum's member or a union's variant. */
typedef struct {
    const Type *type;
    PyObject *value;  /* the field's name, the member, or the variant's class */
    uint64_t number;  /* the bits of its value or tag; a field's FlatBuffers slot */
    Py_ssize_t index; /* in `fields_of` a record; -1 for its END */
    /* What an absent slot reads as, or NULL, and the bits of such a scalar. */
    PyObject *absent;
    uint64_t absent_bits;
    bool has_absent_bits;
} Part;

/* A hash table with open addressing, never more than half full. */
typedef struct {
    struct Entry {
        uint64_t key;
        const Part *part;
    } *entries;
    uint64_t mask;
} Index;

struct Type {
    Kind kind;
    int size;          /* bytes of a number, an enum or a tag */
    uint64_t mask;     /* ones in that many bytes */
    const Type *item;  /* ITEMS; ENUM: its integer */
    Py_ssize_t length; /* ITEMS: an array's, or -1 */
    PyObject *value;   /* RECORD: the class. UNIT: the instance */
    size_t slots;      /* RECORD: of its FlatBuffers table */
    bool may_be_leaf;  /* RECORD: that table can be without references */
    Part *parts;
    Py_ssize_t count;          /* of parts, without the END */
    const Part *fallback;      /* what lenient reading makes of an unknown number */
    Index by_number, by_value; /* ENUM, UNION */

    /* A RECORD with a `size` is a struct, and its parts' numbers are offsets. */
    int align;          /* of a struct, or of the first item of ITEMS or BYTES */
    const Part *key;    /* RECORD: a vector of them is in this field's order */
    bool is_text;       /* RECORD: a variant that is stored as its one string */
    bool has_structs;   /* RECORD: among the fields of its table */
    bool has_gaps;      /* RECORD: a slot before its last has no field */
    Py_ssize_t unknown; /* RECORD, UNIT: the index of `_unknown` in `fields_of` one */
    /* ENUM: its class, if any number of the type `item` is a value.
     * UNION: set if lenient reading takes an unlisted tag for no value. */
    PyObject *open;
};

/* The objects in it are borrowed from the rows that it was loaded from. */
typedef struct {
    Type *types; /* the first is an array of one root */
    Py_ssize_t count;
    const char *magic;
    Py_ssize_t magic_size;
    Py_ssize_t max_frames; /* one below the limit on depth, since the last level may need none */
    int checks_magic, has_prefix;
    int copies; /* or else bytes are read as views */
    Py_ssize_t budget, budget_per_byte, table_cost;
    size_t most_slots;
} Layout;

/* Fill in `types` from a tuple of `_rows.Row`. Free the layout also where this fails. */
bool load_types(Layout *layout, PyObject *rows);
void free_types(Layout *layout);
bool complete_flat(Layout *layout);

/* These return NULL to decline, with an exception set or not. */
PyObject *read_flat(const Layout *layout, PyObject *view, bool lenient);
PyObject *write_flat(const Layout *layout, PyObject *value, Py_ssize_t size_hint);

INLINE bool is_scalar(const Type *type) { return type->kind <= ENUM; }

INLINE bool is_struct(const Type *type) { return type->kind == RECORD && type->size; }

/* Whether FlatBuffers stores it in its table or vector, and not behind a reference. */
INLINE bool is_in_place(const Type *type) { return is_scalar(type) || is_struct(type); }

INLINE bool is_integer(const Type *type) { return type->kind <= SIGNED; }

INLINE bool is_string_or_bytes(const Type *type) {
    return type->kind == STRING || type->kind == BYTES;
}

/* A union or a list of them, which FlatBuffers gives a second slot. */
INLINE bool has_tags(const Type *type) {
    return (type->kind == ITEMS ? type->item : type)->kind == UNION;
}

INLINE struct Entry *entry_of(const Index *index, uint64_t key) {
    for (uint64_t at = scramble(key) >> 40;; at++) {
        struct Entry *entry = &index->entries[at & index->mask];
        if (likely(entry->key == key) || !entry->part) return entry;
    }
}

INLINE const Part *part_numbered(const Type *choice, uint64_t number, bool lenient) {
    const Part *part = entry_of(&choice->by_number, number)->part;
    return part || !lenient ? part : choice->fallback;
}

INLINE const Part *part_valued(const Type *choice, const void *value) {
    return entry_of(&choice->by_value, (uintptr_t)value)->part;
}

/* The class of a RECORD or a UNIT. */
INLINE PyTypeObject *class_of(const Type *type) {
    return type->kind == UNIT ? Py_TYPE(type->value) : (PyTypeObject *)type->value;
}

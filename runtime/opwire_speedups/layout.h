/* A schema's types, in the form that the readers and writers walk. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ < 8
#error "the codec engine needs a little-endian 64-bit machine"
#endif

/* The writers borrow references, which only the GIL keeps alive. */
#ifdef Py_GIL_DISABLED
#error "the codec engine needs the GIL"
#endif

#define INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

typedef enum {
    UNSIGNED,
    SIGNED,
    FLOAT,
    BOOL,
    ENUM,
    STRING,
    BYTES,
    UNIT,   /* a record without fields */
    UNUSED, /* filler: a union's shared field that this variant does not use */
    OPTIONAL,
    ITEMS, /* a list or an array */
    RECORD,
    UNION,
    END, /* follows the last part of a record or a PAIR, and the one part of ITEMS */

    /* No plain layout has these. */
    WIDE,       /* 128 bits, as two of `item` */
    HALF,       /* an f16 */
    BFLOAT,     /* the upper half of `item`, an f32 */
    BITS,       /* `width` bits of `prefix`, from `shift` on; `length` of its bits are in use */
    COUNT,      /* the length of a later field, whose name and index it has */
    SAME_COUNT, /* that length again, for another field; it takes no bytes */
    ALIGN,      /* zeros, up to a multiple of `unit` */
    OMITTED,    /* a field that this version lacks, and so is `value` */
    TRAILING,   /* an optional that is present where bytes remain */
    PAIR,       /* one entry of a map */
    /* Each of these has `item` as its one part, followed by a twin of the next kind. */
    SIZED,
    SIZED_END,
    MAP, /* `item` is a list of PAIRs */
    MAP_END,
    OPEN, /* a list without a count */
    OPEN_END,
} Kind;

/* The WIDE ones are tags and lengths of 128 bits, of which the engine takes the lower 64. */
typedef enum { LITTLE, BIG, WIDE_LITTLE, WIDE_BIG, VARU, VARI, ZIGZAG } Encoding;

/* Where a string or a list ends. TO_LAST is at an item of the class of `value`. */
typedef enum { BY_U32, BY_PREFIX, BY_COUNT, TO_REST, TO_NUL, TO_LAST } Extent;

typedef struct Type Type;

/* A record's field, a list's item, an enum's member or a union's variant. */
typedef struct {
    const Type *type;
    PyObject *value;  /* the field's name, the member, or the variant's class */
    uint64_t number;  /* the bits of its value or tag; a field's FlatBuffers slot */
    Py_ssize_t index; /* in `fields_of` a record; -1 for its UNUSED and END */
    /* In FlatBuffers: what an absent slot reads as, or NULL, and the bits of such a scalar. */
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
    const Type *item;  /* OPTIONAL, ITEMS; UNION: the RECORD of any unlisted tag */
    bool is_shareable; /* RECORD: it holds no other record */
    Py_ssize_t length; /* ITEMS: an array's, or -1 */
    bool is_empty;     /* ITEMS: they take no bytes */
    uint64_t bits;     /* UNUSED: what it holds */
    /* RECORD: the class. UNIT: the instance. OPTIONAL, ENUM: what "absent" decodes to.
     * UNSIGNED, SIGNED: a tuple of the first integers. */
    PyObject *value;
    size_t slots;     /* RECORD: of its FlatBuffers table */
    bool may_be_leaf; /* RECORD: that table can be without references */
    Part *parts;
    Py_ssize_t count;          /* of parts, without the END */
    const Part *fallback;      /* what lenient reading makes of an unknown number */
    Index by_number, by_value; /* ENUM, UNION */

    Encoding encoding;
    Extent extent;
    const Type *prefix; /* the integer that holds its length, size or tag */
    int unit, plus;     /* SIZED: that holds bytes / unit + plus */
    int shift, width;

    /* FlatBuffers. A RECORD with a `size` is a struct, and its parts' numbers are offsets. */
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

    /* The packed wire. */
    bool is_plain;       /* it has no kind beyond END, and only the first encoding and extent */
    int overlong;        /* whether strict reading takes varints with spare bytes */
    const Type *version; /* or NULL */
    unsigned long long oldest, newest;
    Py_ssize_t max_empty_items;

    /* FlatBuffers. */
    int checks_magic, has_prefix;
    int copies; /* or else bytes are read as views */
    Py_ssize_t budget, budget_per_byte, table_cost;
    size_t most_slots;
} Layout;

/* Fill in `types` from a tuple of `_rows.Row`. Free the layout also where this fails. */
bool load_types(Layout *layout, PyObject *rows);
void free_types(Layout *layout);
bool require(bool holds, const char *problem);
bool is_slotted_class(PyObject *object);
/* The index of the class's member of this name, or -1. */
Py_ssize_t find_member(const PyTypeObject *class, const char *name);

INLINE bool is_scalar(const Type *type) { return type->kind <= ENUM; }

INLINE bool is_struct(const Type *type) { return type->kind == RECORD && type->size; }

/* Whether FlatBuffers stores it in its table or vector, and not behind a reference. */
INLINE bool is_in_place(const Type *type) { return is_scalar(type) || is_struct(type); }

INLINE bool is_integer(const Type *type) { return type->kind <= SIGNED; }

/* The greatest length that an integer type can hold. */
INLINE uint64_t longest(const Type *integer) {
    return integer->mask >> (integer->kind == SIGNED || integer->size == 8);
}

INLINE bool is_string_or_bytes(const Type *type) {
    return type->kind == STRING || type->kind == BYTES;
}

/* A union or a list of them, which FlatBuffers gives a second slot. */
INLINE bool has_tags(const Type *type) {
    return (type->kind == ITEMS ? type->item : type)->kind == UNION;
}

/* A NaN of 16 or 32 bits keeps its fraction in the highest bits of a double's. Casts would not. */
enum { HALF_FRACTION = 10, BFLOAT_FRACTION = 7, FLOAT_FRACTION = 23, DOUBLE_FRACTION = 52 };

INLINE uint64_t scramble(uint64_t key) { return key * 0x9E3779B97F4A7C15u; }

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

/* A generated class adds nothing to `object` but a pointer for each field, which `layout.c` checks.
 */
INLINE PyObject **fields_of(PyObject *record) { return (PyObject **)(record + 1); }

/* The class of a RECORD or a UNIT. */
INLINE PyTypeObject *class_of(const Type *type) {
    return type->kind == UNIT ? Py_TYPE(type->value) : (PyTypeObject *)type->value;
}

INLINE Py_ssize_t field_count(const PyTypeObject *class) {
    return (class->tp_basicsize - sizeof(PyObject)) / sizeof(PyObject *);
}

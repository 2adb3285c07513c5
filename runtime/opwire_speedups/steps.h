/* The steps of a packed schema, laid out in one array for the reader and the writer to run.
 *
 * The generator's `steps.py` says what each means. A step that holds others is followed by them,
 * and perhaps by one that closes it.
 */
#pragma once

#include "packed_numbers.h"
#include "stack.h"
#include "unbox.h"

typedef enum {
    /* Each of these reads or writes the field or the item at `index`. */
    UNSIGNED, /* an INTEGER that is an unsigned little-endian word */
    INTEGER,
    FLOAT,
    BOOLEAN,
    STRING, /* a TEXT with a u32 before it */
    TEXT,
    BLOB,
    LOOKUP,    /* `target` is the CHOICE of an enum */
    CALL,      /* `target` is a RECORD */
    SWITCH,    /* `target` is the CHOICE of a union */
    LIST,      /* a Repeat whose count is known before its items; NEXT closes it */
    STRINGS,   /* such a LIST of STRINGs */
    OPEN_LIST, /* any other Repeat; MORE closes it */
    MAP,       /* follows a list that has a key before each item, and makes it a map */
    MAYBE,
    OMITTED,
    TAG,     /* of an unknown variant */
    NOTE,    /* the reader sets `variable` by the step at `target` */
    MEASURE, /* and so does the writer */

    NEXT,
    MORE,
    FRAME,
    FRAME_END,
    APART, /* the writer keeps the bytes up to APART_END, for a FRAME with the same `scratch` */
    APART_END,
    UNMARKED, /* the writer checks that the bytes since `variable` are not `value` */
    DERIVED,
    CONSTANT,
    LITERAL,
    WORD,
    WORD_END,
    PADDING,
    MARK,
    CHECKSUM,
    VERSION,
    UNLESS, /* a JUMP where `expression` is false */
    JUMP,
    RELEASE, /* the variables of a record */
    END,
    SHARED_END, /* of a record that holds no other, and that its own bytes determine */
    FINISH,

    /* These are not run. */
    RECORD, /* the writer starts after it, and the reader at `target` */
    CHOICE,
    MEMBER,
} Kind;

/* Where a length or a tag comes from, or what says that an optional is present. */
typedef enum { STORED, COMPUTED, REST, TERMINATOR, UNTIL, FLAG, MARKER } Extent;

typedef struct Expression Expression;
struct Expression {
    enum {
        NUMBER,
        VARIABLE,
        FILE_VERSION,
        ABSOLUTE,
        PLUS,
        MINUS,
        TIMES,
        QUOTIENT,
        REMAINDER,
        SHIFT_LEFT,
        SHIFT_RIGHT,
        BIT_AND,
        BIT_OR,
        EQUAL,
        UNEQUAL,
        LESS,
        AT_MOST,
        GREATER,
        AT_LEAST,
        AND,
        OR,
    } operator;
    int variable;
    const Expression *left, *right;
    wide number;
};

typedef struct Step Step;
struct Step {
    Kind kind;
    int index;  /* in `fields_of` a record, or -1 */
    int skip;   /* the distance to what follows all that it holds */
    int target; /* the distance to another step; from one that closes, to its opener */
    Extent extent;
    /* Variables count down from 1, at the top of their stack. A RECORD has here how many it has. */
    int variable, scratch;
    uint8_t terminator;             /* TEXT, BLOB */
    uint8_t stride;                 /* of a list: its tuple has so many places for an item */
    bool may_be_empty, is_weighted; /* a list */
    bool is_shareable;              /* RECORD */
    /* RECORD, CHOICE: the class. MEMBER: the member. MAYBE, LOOKUP: what is absent.
     * OMITTED: the default. LITERAL, UNMARKED: bytes. MEASURE: further attributes.
     * OPEN_LIST: the variant that ends it. */
    PyObject *value;
    PyObject *instance; /* RECORD: the one value of a class without fields. MAYBE: the marker */
    const Expression *expression; /* of a COMPUTED extent; the condition of a case */
    size_t most_in_word; /* the greatest amount, where it is a little-endian word; or else 0 */
    Number number;
    wide constant; /* a case's number; CONSTANT, OMITTED: its own; WORD: the mask */
    union {
        struct { /* CHOICE: the distances to its cases, in hash tables that are mostly 0 */
            int *by_number, *by_value;
            uint32_t mask;
            int fallback, unknown;
            bool is_open;
            const Number *bit_field; /* the tag, where `number` is a word that holds it */
        };
        struct { /* MEASURE, APART_END */
            wide factor, term;
        };
        struct { /* PADDING */
            uint8_t fill;
            bool is_from_file;
        };
        const int *spans; /* CHECKSUM: pairs of variables, up to a 0 */
        int takes;        /* RECORD */
        bool is_filled;   /* TEXT */
        bool is_key;      /* BLOB: of a map, and so never a view */
        bool is_bfloat;   /* FLOAT */
        bool is_unused;   /* CONSTANT */
        bool is_length;   /* DERIVED */
    };
};

typedef struct {
    Step *steps; /* the first is the RECORD of a whole file */
    struct Block {
        _Alignas(wide) struct Block *next;
    } *blocks;                /* all else that was allocated */
    PyObject *kept;           /* a list that owns the objects in the steps */
    PyObject *reads, *writes; /* dicts: where each further root's RECORD is, by a class */
    PyObject *map;            /* the class of maps */
    wide oldest, newest;
    bool has_version, overlong;
    Py_ssize_t max_frames; /* one below the limit on depth, since the last level may need none */
    Py_ssize_t max_empty_items;
} Program;

/* Free the program also where this fails. */
bool load_program(Program *program, PyObject *table);
void free_program(Program *program);

/* These return NULL to decline, with an exception set or not. Bytes are `views` of a memoryview. */
PyObject *read_packed(const Program *program, const Step *root, const Py_buffer *data,
                      PyObject *views, bool lenient);
PyObject *write_packed(const Program *program, const Step *root, PyObject *value, wide version,
                       Py_ssize_t size_hint);

/* A record or a tuple that is being walked. `parts` advances by an item at a time, up to `last`. */
typedef struct {
    const Step *next;
    PyObject **parts, **last;
} Frame;

/* Field by field, as they were stored: a wider load would have to wait for those stores. */
INLINE void copy_frame(Frame *to, const Frame *from) {
    to->next = from->next, to->parts = from->parts, to->last = from->last;
}

bool evaluate_tree(const Expression *tree, const wide *variables, wide version, wide *result);

/* The number that an expression reads of a field, whose first step this is. */
bool measure(const Step *step, PyObject *value, wide *number);

INLINE bool evaluate(const Expression *tree, const void *top, wide version, wide *result) {
    if (tree->operator== VARIABLE) return *result = ((const wide *)top)[-tree->variable], true;
    wide found; /* so that the caller's can stay in registers */
    return evaluate_tree(tree, top, version, &found) && (*result = found, true);
}

INLINE bool is_in_version(const Step *option, wide version) {
    wide holds;
    return likely(!option->expression) ||
           (evaluate_tree(option->expression, NULL, version, &holds) && holds);
}

INLINE uint32_t hash_of(uint64_t key) { return scramble(key) >> 40; }

INLINE const Step *case_numbered(const Step *choice, wide number) {
    for (uint32_t at = hash_of(number);; at++) {
        int distance = choice->by_number[at & choice->mask];
        if (unlikely(!distance)) return NULL;
        if (likely(choice[distance].constant == number)) return choice + distance;
    }
}

INLINE const Step *case_valued(const Step *choice, const void *value) {
    for (uint32_t at = hash_of((uintptr_t)value);; at++) {
        int distance = choice->by_value[at & choice->mask];
        if (unlikely(!distance)) return NULL;
        if (likely(choice[distance].value == value)) return choice + distance;
    }
}

/* How many an item counts as in its list. */
INLINE int weight_of(const Step *list, PyObject *item) {
    const Step *call = list + 1;
    while (call->kind == FRAME) call++;
    const Step *variant =
        call->kind == SWITCH && item ? case_valued(call + call->target, Py_TYPE(item)) : NULL;
    return variant ? variant->takes : 1;
}

INLINE bool unbox_integer(const Number *type, PyObject *object, wide *value) {
    if (unlikely(!PyLong_CheckExact(object))) return false;
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (likely(!overflow)) return !is_wrapped(type, *value);
    wide found;
    return unbox_wide(type, object, &found) && (*value = found, true);
}

INLINE bool unbox_float_bits(int size, bool is_bfloat, PyObject *object, wide *value) {
    uint64_t bits;
    bool fits = size > 2    ? unbox_float(size, object, &bits)
                : is_bfloat ? unbox_bfloat(object, &bits)
                            : unbox_half(object, &bits);
    return fits && (*value = bits, true);
}

/* The number of an enum's value. `member` becomes its case, if it is listed. */
bool unbox_other_member(const Step *lookup, PyObject *value, const Step **member, wide *number);

/* The tag of a value of a union's class for unknown variants. */
bool unbox_unknown_tag(const Step *choice, PyObject *value, wide *tag);

/* The CRC of a CHECKSUM's spans among the `size` bytes of `file`, or -1. */
wide checksum_of(const Step *step, const void *variables, const uint8_t *file, Py_ssize_t size);

/* Push so many variables, which start as 0. */
bool reserve_variables(Stack *variables, int count);

INLINE bool is_storable(const Number *type, wide value) {
    uint8_t spelled[LONGEST_NUMBER];
    return spell_number(type, value, spelled, &(wide){0}) >= 0;
}

#define LARGEST_MULTIPLE 65536 /* of padding */

INLINE size_t gap_after(size_t offset, size_t multiple) {
    return (multiple - offset % multiple) % multiple;
}

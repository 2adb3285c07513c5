/* Locate the tables and vectors of a FlatBuffer, check their bounds, and charge them to a budget.
 *
 * Positions count from the start of the data. No value lies at 0, which means absent or invalid.
 */
#pragma once

#include "flat_sharing.h"
#include "stack.h"

/* A record or a tuple that is being filled. */
typedef struct {
    const Part *next;        /* in a tuple, always the item */
    PyObject **parts, **end; /* `end` is NULL in a record */
    size_t at;               /* the table, or the next item's reference */
    size_t lookup;           /* the vtable's first slot, or the next item's tag */
    PyObject **target;       /* where the record was put, if it is to be shared */
    uint32_t slots, size;    /* of the table; `slots` of a tuple is its length */
} Frame;

typedef struct {
    const Layout *layout;
    const uint8_t *data;
    size_t size;
    bool lenient;
    Py_ssize_t budget;   /* limits the work on a file that refers to the same parts many times */
    Py_ssize_t withheld; /* the rest of it, until a dry run has shown that it suffices */
    Stack stack;
    Frame *frame; /* its top */
    Strings *strings;
    Records *records;
    Leaves *leaves;
    PyObject *view;     /* of the data, if bytes are to be slices of it */
    size_t first, last; /* the bytes that the tables span */
    PyObject *found;    /* a list of the records that may hold more than their fields, or NULL */
} Reader;

INLINE void reach(Reader *r, size_t end) { r->last = Py_MAX(r->last, end); }

INLINE bool is_readable(const Reader *r, size_t at, size_t size) {
    return likely(at + size <= r->size && !(at & (size - 1)));
}

/* FlatBuffers' own verifier holds a vector's items to four bytes only. */
INLINE bool is_aligned(const Reader *r, size_t at, size_t align) {
    return likely(!(at & (align - 1))) || (r->lenient && at % 4 == 0);
}

INLINE Py_ssize_t budget_for(const Layout *layout, size_t size) {
    return layout->budget + layout->budget_per_byte * size;
}

/* Whether the whole budget covers a file. False also for some other faults. */
bool dry_run(const Layout *layout, const uint8_t *data, size_t size, bool lenient);

INLINE bool charge(Reader *r, size_t cost) {
    if (likely((r->budget -= cost) >= 0)) return true;
    if (!r->withheld || !dry_run(r->layout, r->data, r->size, r->lenient)) return false;
    r->budget += r->withheld;
    r->withheld = 0;
    return r->budget >= 0;
}

INLINE size_t follow(const Reader *r, size_t reference) {
    if (!is_readable(r, reference, 4)) return 0;
    size_t target = reference + load(r->data + reference, 4);
    return target != reference && is_readable(r, target, 4) ? target : 0;
}

/* Where the first of a vector's items lies. */
INLINE size_t find_vector(Reader *r, size_t reference, size_t item_size, size_t *count) {
    size_t start = follow(r, reference);
    if (unlikely(!start)) return 0;
    *count = load(r->data + start, 4);
    reach(r, start + 4 + *count * item_size);
    return likely(start + 4 + *count * item_size <= r->size) ? start + 4 : 0;
}

INLINE size_t open_vector(Reader *r, size_t reference, size_t item_size, size_t *count) {
    size_t first = find_vector(r, reference, item_size, count);
    return first && charge(r, *count * item_size) ? first : 0;
}

INLINE bool enter(Reader *r, Frame inner) {
    r->frame = push(&r->stack, 1 + r->layout->max_frames, sizeof(Frame)); /* and the root's */
    if (likely(r->frame)) *r->frame = inner;
    return r->frame;
}

/* Find a slot of the frame's table. */
INLINE bool find_slot(const Reader *r, size_t slot, size_t *at) {
    size_t offset = slot < r->frame->slots ? load(r->data + r->frame->lookup + 2 * slot, 2) : 0;
    *at = offset ? r->frame->at + offset : 0;
    return likely(!offset || (offset >= 4 && offset < r->frame->size)) || r->lenient;
}

/* A union's tag and value are both there or both absent. */
INLINE bool find_field(const Reader *r, const Part *field, size_t *at, size_t *tag_at) {
    if (!find_slot(r, field->number, at)) return false;
    if (!has_tags(field->type)) return true;
    if (!find_slot(r, field->number - 1, tag_at)) return false;
    if (*tag_at >= r->size) return false;
    if (unlikely(r->lenient) && field->type->kind == UNION && field->absent) {
        uint8_t tag = *tag_at ? r->data[*tag_at] : 0;
        if (!tag || (field->type->open && !part_numbered(field->type, tag, true))) *at = 0;
        return true;
    }
    return (*tag_at && (field->type->kind == ITEMS || r->data[*tag_at])) == (*at != 0);
}

/* A struct that no vector has paid for. */
INLINE bool open_struct(Reader *r, const Type *type, size_t at) {
    reach(r, at + type->size);
    return at + type->size <= r->size && charge(r, type->size);
}

/* A union's struct needs no more room or alignment than its own. */
INLINE size_t follow_to_struct(const Reader *r, size_t reference) {
    size_t distance = is_readable(r, reference, 4) ? load(r->data + reference, 4) : 0;
    return distance ? reference + distance : 0;
}

typedef struct {
    size_t start, size, vtable, slots;
} Table;

INLINE bool open_table(Reader *r, size_t reference, Table *table) {
    size_t start = follow(r, reference);
    if (!start || !charge(r, r->layout->table_cost)) return false;
    Py_ssize_t vtable = (Py_ssize_t)start - (int32_t)load(r->data + start, 4);
    if (vtable < 0 || vtable % 2 || (size_t)vtable + 4 > r->size) return false;
    size_t size = load(r->data + vtable, 2), table_size = load(r->data + vtable + 2, 2);
    if (size % 2 || vtable + size > r->size) return false;
    if (unlikely(size < 4 || table_size < 4 || start + table_size > r->size)) {
        if (!r->lenient) return false;
        size = Py_MAX(size, 4);
        table_size = 4;
    }
    if (unlikely((size_t)vtable < r->first)) r->first = vtable; /* no table is before the root */
    reach(r, Py_MAX(start + table_size, vtable + size));
    *table = (Table){start, table_size, vtable, size / 2 - 2};
    return true;
}

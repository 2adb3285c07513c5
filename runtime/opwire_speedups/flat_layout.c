/* Check a loaded layout against the rules of FlatBuffers, and work out its tables' sizes. */
#include "flat_values.h"

#define MAX_SLOT 8000
#define MAX_ALIGN 65536
#define MAX_NESTING 32 /* of structs, on which the reader and the writer recurse */

static bool is_array(const Type *type) { return type->kind == ITEMS && type->length >= 0; }

static bool complete_field(Type *record, Part *field) {
    const Type *type = field->type, *item = type->kind == ITEMS ? type->item : type;
    uint64_t least = has_tags(type);
    if (!require(field->number >= least && field->number <= MAX_SLOT, "a slot out of range") ||
        !require(!is_array(type) && !item->is_text, "a field that no table can have"))
        return false;
    for (const Part *other = record->parts; other < field; other++)
        if (!require(other->number < field->number - least ||
                         other->number - has_tags(other->type) > field->number,
                     "a slot that two fields have"))
            return false;
    record->may_be_leaf &= is_scalar(type) || field->absent;
    record->has_structs |= is_struct(type);
    record->slots = Py_MAX(record->slots, field->number + 1);
    field->has_absent_bits = is_scalar(type) && field->absent && field->absent != Py_None;
    return !field->has_absent_bits ||
           require(unbox_flat_scalar(type, field->absent, &field->absent_bits),
                   "an invalid default");
}

static bool complete_table(Type *record) {
    size_t size = 4, used = 0;
    for (Part *field = record->parts; field < record->parts + record->count; field++) {
        if (!complete_field(record, field)) return false;
        size += is_in_place(field->type) ? field->type->size : 4 + 4 * has_tags(field->type);
        used += 1 + has_tags(field->type);
    }
    record->has_gaps = used < record->slots;
    return require(size <= UINT16_MAX, "a table too large for its vtable");
}

/* Its fields lie in order inside it. `slots` becomes its depth, once that of its fields is known.
 */
static bool complete_struct(Type *record, size_t depth) {
    size_t end = 0;
    bool is_ready = true;
    for (const Part *field = record->parts; field < record->parts + record->count; field++) {
        const Type *item = is_array(field->type) ? field->type->item : field->type;
        size_t count = is_array(field->type) ? field->type->length : 1;
        if (!require(is_in_place(item) && item->size > 0 && count > 0 && count <= UINT16_MAX &&
                         field->number >= end && field->number <= UINT16_MAX,
                     "an invalid field of a struct"))
            return false;
        end = field->number + count * item->size;
        is_ready &= is_scalar(item) || (item->slots && item->slots < depth);
    }
    if (is_ready) record->slots = depth;
    return require(record->size > 0 && end <= (size_t)record->size && record->align &&
                       record->size % record->align == 0,
                   "a struct of the wrong size");
}

static bool complete_type(Layout *layout, Type *type) {
    if (!require((type->kind != ITEMS || type->item->kind != ITEMS) &&
                     (type->kind != UNION || type->size == 1) &&
                     (!type->open || type->kind == UNION ||
                      (type->kind == ENUM && PyType_Check(type->open) && is_integer(type->item))),
                 "a type that FlatBuffers lacks") ||
        !require(type->align >= 0 && type->align <= MAX_ALIGN && !(type->align & (type->align - 1)),
                 "an invalid alignment"))
        return false;
    if (type->key) {
        const Type *key = type->key->type;
        if (!require(type->kind == RECORD &&
                         (is_in_place(key) || is_array(key) || key->kind == STRING),
                     "an invalid key"))
            return false;
    }
    if (type->kind == RECORD || type->kind == UNIT) {
        PyTypeObject *class = class_of(type);
        type->unknown = find_member(class, "_unknown");
        if (!require(is_slotted_class((PyObject *)class) && type->unknown >= 0,
                     "a class without `_unknown`"))
            return false;
    }
    if (type->is_text)
        return require(type->kind == RECORD && !type->size && type->count == 1 &&
                           type->parts->type->kind == STRING,
                       "an invalid string variant");
    if (is_struct(type)) return require(type->slots, "structs that nest too deep");
    type->may_be_leaf = true;
    if (type->kind == RECORD && !complete_table(type)) return false;
    layout->most_slots = Py_MAX(layout->most_slots, type->slots);
    return true;
}

bool complete_flat(Layout *layout) {
    const Type *root = layout->types->item;
    Type *end = layout->types + layout->count;
    if (!require((root->kind == RECORD || root->kind == UNIT) && !root->size && !root->is_text,
                 "a root that is no table"))
        return false;
    for (size_t depth = 1; depth <= MAX_NESTING; depth++)
        for (Type *type = layout->types; type < end; type++)
            if (is_struct(type) && !type->slots && !complete_struct(type, depth)) return false;
    for (Type *type = layout->types; type < end; type++)
        if (!complete_type(layout, type)) return false;
    return true;
}

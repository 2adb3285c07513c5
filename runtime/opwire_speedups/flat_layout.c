/* What the FlatBuffers reader and writer need of a layout, beyond what both wires do. */
#include "unbox.h"
#include "wires.h"

#define MAX_SLOT 8000 /* so that a table of f64s fits the u16 offsets of its vtable */

static bool complete_field(Type *record, Part *field) {
    uint64_t least = has_tags(field->type);
    if (!require(field->number >= least && field->number <= MAX_SLOT, "a slot out of range"))
        return false;
    for (const Part *other = record->parts; other < field; other++)
        if (!require(other->number < field->number - least ||
                         other->number - has_tags(other->type) > field->number,
                     "a slot that two fields have"))
            return false;
    record->may_be_leaf &= is_scalar(field->type) || field->absent;
    record->slots = Py_MAX(record->slots, field->number + 1);
    field->has_absent_bits = is_scalar(field->type) && field->absent && field->absent != Py_None;
    return !field->has_absent_bits ||
           require(unbox_scalar(field->type, field->absent, &field->absent_bits),
                   "an invalid default");
}

bool complete_flat(Layout *layout) {
    Kind root = layout->types->item->kind;
    if (!require(layout->is_plain, "a type that FlatBuffers lacks")) return false;
    if (!require(root == RECORD || root == UNIT, "a root that is no table")) return false;
    for (Type *type = layout->types; type < layout->types + layout->count; type++) {
        if (!require(type->kind != OPTIONAL && type->kind != UNUSED &&
                         (type->kind != ITEMS || type->item->kind != ITEMS) &&
                         (type->length < 0 || type == layout->types) &&
                         (type->kind != UNION || type->size == 1),
                     "a type that FlatBuffers lacks"))
            return false;
        type->may_be_leaf = true;
        for (Py_ssize_t i = 0; type->kind == RECORD && i < type->count; i++)
            if (!complete_field(type, &type->parts[i])) return false;
        layout->most_slots = Py_MAX(layout->most_slots, type->slots);
    }
    return true;
}

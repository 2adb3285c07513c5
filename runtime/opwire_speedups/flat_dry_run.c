/* Charge a FlatBuffer to the budget as its reader would, but allocate no values.
 *
 * The budget grows with the file, padding included. Without a dry run, a padded file that refers to
 * the same parts many times would take gigabytes before it is refused.
 *
 * Here a vector's frame has a `size` of 0, and `slots` counts the items to come.
 */
#include "flat_cursor.h"

static bool visit_items(Reader *r, const Type *type, size_t at, size_t tags_at) {
    const Type *item = type->item;
    size_t count, tags;
    if (!(at = open_vector(r, at, is_in_place(item) ? item->size : 4, &count))) return false;
    if (item->kind == UNION && (!(tags_at = open_vector(r, tags_at, 1, &tags)) || tags != count))
        return false;
    return is_in_place(item) || !count ||
           enter(r, (Frame){type->parts, .at = at, .lookup = tags_at, .slots = count});
}

static bool visit(Reader *r, const Type *type, size_t at, size_t tag_at) {
    size_t size;
    if (is_scalar(type)) return true;
    if (is_string_or_bytes(type)) return find_vector(r, at, 1, &size) && charge(r, size / 8);
    if (type->kind == ITEMS) return visit_items(r, type, at, tag_at);
    if (type->kind == UNION) {
        const Part *variant = part_numbered(type, r->data[tag_at], r->lenient);
        if (!variant) return false;
        type = variant->type;
        if (type->is_text) return visit(r, type->parts->type, at, 0);
        if (is_struct(type) && !(at = follow_to_struct(r, at))) return false;
    }
    if (is_struct(type)) return open_struct(r, type, at);
    Table table;
    if (!open_table(r, at, &table)) return false;
    return type->kind == UNIT ||
           enter(r, (Frame){type->parts, .at = table.start, .lookup = table.vtable + 4,
                            .slots = table.slots, .size = table.size});
}

static bool visit_all(Reader *r) {
    for (;;) {
        Frame *frame = r->frame;
        const Part *next = frame->next;
        size_t at, tag_at = 0;
        if (frame->size ? next->type->kind == END : !frame->slots) {
            if (pop(&r->stack, sizeof(Frame)) == r->stack.bottom) return true;
            r->frame--;
        } else if (frame->size) {
            if (!find_field(r, frame->next++, &at, &tag_at)) return false;
            if (at && !visit(r, next->type, at, tag_at)) return false;
        } else {
            frame->slots--;
            frame->at += 4;
            if (!visit(r, next->type, frame->at - 4, frame->lookup++)) return false;
        }
    }
}

bool dry_run(const Layout *layout, const uint8_t *data, size_t size, bool lenient) {
    Reader r = {layout, data, size, lenient, budget_for(layout, size)};
    bool ok = enter(&r, (Frame){layout->types->parts, .at = 4 * layout->has_prefix, .slots = 1}) &&
              visit_all(&r);
    PyMem_Free(r.stack.bottom);
    return ok;
}

/* Write the packed wire.
 *
 * It borrows every part of the value. So it runs no Python code, and allocates nothing that could
 * start a collection, whose finalizers could change a list that is being written.
 */
#include "packed_output.h"
#include "same.h"

INLINE bool enter(Writer *w, const Step *next, PyObject **first, PyObject **last) {
    Frame *outer = push(&w->stack, w->c->program->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    copy_frame(outer, &w->frame);
    w->frame = (Frame){next, first, last};
    return true;
}

INLINE void leave(Writer *w) { copy_frame(&w->frame, (Frame *)(w->stack.top -= sizeof(Frame))); }

/* The value is of the record's class. */
INLINE bool write_record(Writer *w, const Step *type, PyObject *value) {
    if (type[1].kind == END) return true;
    return (likely(!type->variable) || reserve_variables(&w->c->variables, type->variable)) &&
           enter(w, type + 1, fields_of(value), NULL);
}

INLINE bool write_variant(Writer *w, const Step *step, PyObject *value) {
    const Step *choice = step + step->target, *variant = case_valued(choice, Py_TYPE(value));
    if (likely(variant && !variant->expression && !step->expression && !choice->bit_field))
        return put_fitting(w, &choice->number, variant->constant) &&
               write_record(w, variant, value);
    wide tag, computed;
    if (variant) {
        if (!is_in_version(variant, w->c->version)) return false;
        tag = variant->constant;
    } else {
        if (!unbox_unknown_tag(choice, value, &tag) ||
            ((variant = case_numbered(choice, tag)) && is_in_version(variant, w->c->version)))
            return false;
        variant = choice + choice->unknown;
    }
    return (step->expression ? compute(w, step, &computed) && computed == tag &&
                                   !is_wrapped(&choice->number, tag)
                             : choice->bit_field || put(w, &choice->number, tag)) &&
           write_record(w, variant, value);
}

/* Take over a new reference until the writer is done. */
static PyObject *keep(Context *c, PyObject *object) {
    bool is_kept = object && !PyList_Append(c->kept, object);
    Py_XDECREF(object);
    return is_kept ? object : NULL;
}

/* A map's keys and items, by turns. Each package has a class of its own for maps. */
static PyObject **places_of(Context *c, PyObject *map) {
    const PyTypeObject *class = Py_TYPE(map), *ours = (PyTypeObject *)c->program->map;
    if (class != &PyDict_Type &&
        (class->tp_base != &PyDict_Type || strcmp(class->tp_name, ours->tp_name)))
        return NULL;
    PyObject *room =
        keep(c, PyBytes_FromStringAndSize(NULL, 2 * PyDict_GET_SIZE(map) * sizeof map));
    if (!room) return NULL;
    PyObject **places = (PyObject **)PyBytes_AS_STRING(room), **next = places, *key, *item;
    for (Py_ssize_t i = 0; PyDict_Next(map, &i, &key, &item);) *next++ = key, *next++ = item;
    return places;
}

/* The place of the variant that ends a list. */
INLINE PyObject **terminator_of(const Step *list) { return (PyObject **)&list->value; }

INLINE bool write_list(Writer *w, const Step *list, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (list->stride == 2
            ? !(items = places_of(w->c, value)) || (count = PyDict_GET_SIZE(value)) < 0
            : !unbox_list(value, &items, &count))
        return false;
    Py_ssize_t length = count;
    for (Py_ssize_t i = 0; list->kind == OPEN_LIST && list->extent != REST && i < count; i++) {
        if (list->extent == UNTIL && Py_IS_TYPE(items[i], Py_TYPE(list->value))) return false;
        if (list->is_weighted) length += weight_of(list, items[i]) - 1;
    }
    if (!put_amount(w, list, length) || (list->may_be_empty && (w->c->empty_items -= count) < 0))
        return false;
    w->frame.next = list + list->skip;
    if (!count && list->extent == UNTIL) items = terminator_of(list), count = 1;
    return !count || enter(w, list + 1, items, items + (count - 1) * list->stride);
}

INLINE bool write_strings(Writer *w, const Step *list, PyObject *value) {
    PyObject **items;
    Py_ssize_t count;
    if (!unbox_list(value, &items, &count) || !put_amount(w, list, count)) return false;
    for (; count; count--)
        if (unlikely(!write_string(w, *items++))) return false;
    return w->frame.next = list + list->skip, true;
}

/* After an item: on to the next, to a terminator, or out. */
INLINE void continue_list(Writer *w, const Step *list) {
    if (w->frame.parts != w->frame.last)
        w->frame.next = list + 1, w->frame.parts += list->stride;
    else if (list->extent == UNTIL && w->frame.last != terminator_of(list))
        w->frame = (Frame){list + 1, terminator_of(list), terminator_of(list)};
    else
        leave(w);
}

INLINE bool write_maybe(Writer *w, const Step *step, PyObject *value) {
    bool is_present = !is_none(step->value, value);
    wide holds;
    if (!is_present) w->frame.next = step + step->skip;
    if (likely(step->extent == FLAG)) return put_number(&w->out, is_present, 1);
    if (step->extent == COMPUTED) return compute(w, step, &holds) && !holds == !is_present;
    return is_present || step->extent != MARKER || put_literal(w, step->instance);
}

/* Set the variable of a MEASURE or an APART_END. */
static bool derive(Context *c, const Step *step, wide number) {
    Expression term = {NUMBER, .number = step->term}, factor = {NUMBER, .number = step->factor};
    Expression measured = {NUMBER, .number = number}, rest = {MINUS, 0, &measured, &term};
    wide *variable = (wide *)c->variables.top - step->variable;
    if (step->factor == 1 && !step->term) return *variable = number, true;
    return evaluate_tree(&(Expression){QUOTIENT, 0, &rest, &factor}, NULL, 0, variable);
}

static bool measure_field(Context *c, const Step *step, PyObject *value) {
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(step->value); i++) {
        if (!is_slotted_class((PyObject *)Py_TYPE(value))) return false;
        Py_ssize_t index =
            find_member(Py_TYPE(value), PyUnicode_AsUTF8(PyList_GET_ITEM(step->value, i)));
        if (index < 0 || !(value = fields_of(value)[index])) return false;
    }
    wide number;
    return measure(step + 1, value, &number) && derive(c, step, number);
}

/* The variable of a FRAME or an APART is the start of the sized part around it. */
INLINE bool begin_part(Writer *w, const Step *step) {
    *variable_of(w, step->variable) = w->c->start;
    w->c->start = offset_of(w);
    return true;
}

INLINE bool end_apart(Writer *w, const Step *step) {
    char *start = (char *)start_of(w) + w->c->start;
    Py_ssize_t size = w->out.at - start;
    *variable_of(w, step->scratch) = PyList_GET_SIZE(w->c->kept);
    w->c->start = *variable_of(w, step[step->target].variable);
    w->out.at = start;
    return keep(w->c, PyBytes_FromStringAndSize(start, size)) && derive(w->c, step, size);
}

INLINE bool open_frame(Writer *w, const Step *frame) {
    if (!frame->scratch) return put_filler(w, 0, room_for(frame)) && begin_part(w, frame);
    Py_ssize_t index = *variable_of(w, frame->scratch);
    PyObject *part = PyList_GetItem(w->c->kept, index);
    w->frame.next = frame + frame->skip;
    return part && write_blob(w, frame, part) &&
           !PyList_SetItem(w->c->kept, index, Py_NewRef(Py_None));
}

INLINE bool is_unmarked(const Writer *w, const Step *step) {
    Py_ssize_t start = *variable_of(w, step->variable), size = PyBytes_GET_SIZE(step->value);
    return offset_of(w) - start < size ||
           memcmp(start_of(w) + start, PyBytes_AS_STRING(step->value), size);
}

/* The field or the item of a step. For an unset field, an object that no step takes. */
INLINE PyObject *held(const Writer *w, const Step *step) {
    PyObject *value = w->frame.parts[step->index];
    return likely(value) ? value : Py_NotImplemented;
}

#pragma GCC diagnostic error "-Wswitch-enum"
INLINE bool write_all(Writer *w) {
    Context *c = w->c;
    for (;;) {
        const Step *step = w->frame.next++;
        PyObject *value;
        uint64_t bits;
        wide number;
        bool ok = true;
        switch (step->kind) {
        case UNSIGNED:
            ok = unbox_unsigned(step->number.mask, held(w, step), &bits) &&
                 put_number(&w->out, bits, step->number.size);
            break;
        case INTEGER:
            ok = unbox_integer(&step->number, held(w, step), &number) &&
                 put(w, &step->number, number);
            break;
        case FLOAT:
            ok = unbox_float_bits(step->number.size, step->is_bfloat, held(w, step), &number) &&
                 put_fitting(w, &step->number, number);
            break;
        case BOOLEAN:
            value = held(w, step);
            ok = PyBool_Check(value) && put(w, &step->number, value == Py_True);
            break;
        case STRING: ok = write_string(w, held(w, step)); break;
        case TEXT: ok = write_text(w, step, held(w, step)); break;
        case BLOB: ok = write_blob(w, step, held(w, step)); break;
        case LOOKUP: ok = write_member(w, step, held(w, step)); break;
        case CALL:
            value = held(w, step), step += step->target;
            ok = Py_IS_TYPE(value, (PyTypeObject *)step->value) && write_record(w, step, value);
            break;
        case SWITCH: ok = write_variant(w, step, held(w, step)); break;
        case LIST:
        case OPEN_LIST: ok = write_list(w, step, held(w, step)); break;
        case STRINGS: ok = write_strings(w, step, held(w, step)); break;
        case MAYBE: ok = write_maybe(w, step, held(w, step)); break;
        case OMITTED: ok = is_default(held(w, step), step->value); break;
        case MEASURE: ok = measure_field(c, step, held(w, step)); /* fall through */
        case JUMP: w->frame.next = step + step->skip; break;
        case END:
        case SHARED_END:
            leave(w);
            if ((step = w->frame.next)->kind != NEXT) break;
            /* fall through */
        case NEXT:
        case MORE: continue_list(w, step + step->target); break;
        case FRAME: ok = open_frame(w, step); break;
        case FRAME_END:
            ok = write_size(w, step += step->target);
            c->start = *variable_of(w, step->variable);
            break;
        case APART:
            if (begin_part(w, step) && step->index >= 0 && held(w, step) == Py_None)
                w->frame.next = step + step->skip;
            break;
        case APART_END: ok = end_apart(w, step); break;
        case UNMARKED: ok = is_unmarked(w, step); break;
        case DERIVED:
            number = *variable_of(w, step->variable);
            ok = !is_wrapped(&step->number, number) && put(w, &step->number, number);
            break;
        case CONSTANT: ok = put(w, &step->number, step->constant); break;
        case LITERAL: ok = put_literal(w, step->value); break;
        case WORD: c->word = 0; break;
        case WORD_END: ok = put(w, &step[step->target].number, c->word); break;
        case PADDING: ok = write_padding(w, step); break;
        case MARK: *variable_of(w, step->variable) = offset_of(w); break;
        case CHECKSUM:
            number = checksum_of(step, c->variables.top, start_of(w), offset_of(w));
            ok = number >= 0 && put(w, &step->number, number);
            break;
        case VERSION: ok = put(w, &step->number, c->version); break;
        case UNLESS:
            if ((ok = compute(w, step, &number)) && !number) w->frame.next = step + step->skip;
            break;
        case RELEASE: c->variables.top -= step->variable * sizeof(wide); break;
        case MAP:
        case TAG:
        case NOTE: break;
        case FINISH: return true;
        case RECORD:
        case CHOICE:
        case MEMBER: return false;
        default: __builtin_unreachable();
        }
        if (unlikely(!ok)) return false;
    }
}

PyObject *write_packed(const Program *program, const Step *root, PyObject *value, wide version,
                       Py_ssize_t size_hint) {
    Context c = {program, .empty_items = program->max_empty_items, version, .kept = PyList_New(0)};
    Writer w = {grow_output((Output){0}, size_hint), {root + 1, &value}, .c = &c};
    bool ok =
        c.kept && w.out.bytes && reserve_variables(&c.variables, root->variable) && write_all(&w);
    PyMem_Free(w.stack.bottom);
    PyMem_Free(c.variables.bottom);
    Py_XDECREF(c.kept);
    return finish(w.out, ok);
}

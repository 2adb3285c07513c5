/* Read the packed wire.
 *
 * A record or a tuple is put in its parent before it is filled. So at any moment the root owns
 * all that has been made, and releasing it is the only cleaning up there is.
 */
#include "packed_input.h"

#define FIRST_ROOM 4 /* places in the tuple of an OPEN_LIST */

INLINE bool enter(Reader *r, const Step *next, PyObject **first, PyObject **last) {
    Frame *outer = push(&r->stack, r->c->program->max_frames, sizeof(Frame));
    if (unlikely(!outer)) return false;
    copy_frame(outer, &r->frame);
    r->frame = (Frame){next, first, last};
    return true;
}

INLINE void leave(Reader *r) { copy_frame(&r->frame, (Frame *)(r->stack.top -= sizeof(Frame))); }

INLINE bool read_record(Reader *r, const Step *type, PyObject **target) {
    size_t left = r->end - r->at;
    CachedRecord *seen = NULL;
    if (type->instance) {
        *target = Py_NewRef(type->instance);
        if (likely(type[1].kind == END)) return true;
    } else {
        if (type->is_shareable && left >= 16) {
            uint64_t hash = scramble(load(r->at, 8) + (uintptr_t)type) ^ load(r->at + 8, 8);
            seen = &r->c->records[scramble(hash) >> (64 - RECORD_BITS)];
            if (seen->type == type && seen->size <= left &&
                same_bytes(seen->start, r->at, seen->size))
                return r->at += seen->size, *target = Py_NewRef(seen->value);
        }
        if (unlikely(!(*target = make_instance((PyTypeObject *)type->value)))) return false;
        if (seen) *seen = (CachedRecord){type, *target, r->at};
        r->c->unfinished = seen;
    }
    return (likely(!type->variable) || reserve_variables(&r->c->variables, type->variable)) &&
           enter(r, type + type->target, fields_of(*target), NULL);
}

/* The RECORD of a union's variant, or NULL. */
INLINE const Step *read_tag(Reader *r, const Step *step) {
    const Step *choice = step + step->target, *variant;
    const uint8_t *start = r->at;
    wide tag;
    if (unlikely(step->expression) ? !compute(r, step, &tag) || is_wrapped(&choice->number, tag)
                                   : !take(r, &choice->number, &tag))
        return NULL;
    if (unlikely(choice->bit_field) && !step->expression) {
        wide bits;
        if (!parse_number(choice->bit_field, r->at = start, r->end, false, tag, &bits)) return NULL;
        tag = bits;
    }
    if (likely(variant = case_for(r, choice, tag))) return variant;
    r->c->tag = tag;
    return choice->unknown && is_storable(&choice->number, tag) ? choice + choice->unknown : NULL;
}

/* A false count cannot claim much memory: all open lists together must fit in what is left. */
INLINE bool take_count(Reader *r, const Step *list, Py_ssize_t *count) {
    if (!take_amount(r, list, count)) return false;
    if (unlikely(list->may_be_empty)) return (r->c->empty_items -= *count) >= 0;
    return likely(*count <= r->file_end - r->at - r->pending);
}

INLINE bool read_list(Reader *r, const Step *list, PyObject **target) {
    Py_ssize_t count;
    if (!take_count(r, list, &count) || !(*target = make_tuple(count * list->stride))) return false;
    r->frame.next = list + list->skip;
    if (!count) return true;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    r->pending += list->may_be_empty ? 0 : count - 1;
    return enter(r, list + 1, items, items + (count - 1) * list->stride);
}

/* The commonest list is worth its own loop. A node's one input is often the last one's output. */
INLINE bool read_strings(Reader *r, const Step *list, PyObject **target) {
    Py_ssize_t count;
    if (!take_count(r, list, &count)) return false;
    r->frame.next = list + list->skip;
    if (!count) return (*target = make_tuple(0));
    PyObject *text = read_string(r), *single = r->c->single;
    if (unlikely(!text)) return false;
    bool is_repeated = count == 1 && single && PyTuple_GET_ITEM(single, 0) == text;
    *target = is_repeated ? Py_NewRef(single) : make_tuple(count);
    if (is_repeated || unlikely(!*target)) return Py_DECREF(text), *target;
    PyObject **items = PySequence_Fast_ITEMS(*target);
    if (count == 1) r->c->single = *target;
    for (*items = text; --count;)
        if (unlikely(!(*++items = read_string(r)))) return false;
    return true;
}

/* Before each item of an OPEN_LIST, and after the last. Its tuple has spare room, and its
 * variables are the places that are filled, and what is left of a count. */
INLINE bool continue_list(Reader *r, const Step *list) {
    wide *filled = variable_of(r, list->variable), *left = filled + 1;
    PyObject **tuple = ((Frame *)r->stack.top)[-1].parts + list->index;
    PyObject *last = *filled ? PyTuple_GET_ITEM(*tuple, *filled - 1) : NULL;
    if (list->is_weighted && last && (*left -= weight_of(list, last)) < 0) return false;
    if (list->extent == UNTIL  ? last && Py_IS_TYPE(last, Py_TYPE(list->value))
        : list->extent == REST ? r->at == r->end
                               : !*left)
        return leave(r), resize_tuple(tuple, *filled - (list->extent == UNTIL));
    if (*filled == PyTuple_GET_SIZE(*tuple) && !resize_tuple(tuple, 2 * *filled)) return false;
    r->frame = (Frame){list + 1, PySequence_Fast_ITEMS(*tuple) + *filled};
    return *filled += list->stride;
}

INLINE bool open_list(Reader *r, const Step *list, PyObject **target) {
    Py_ssize_t count;
    if (!take_amount(r, list, &count) || !(*target = make_tuple(FIRST_ROOM))) return false;
    wide *filled = variable_of(r, list->variable);
    filled[0] = 0, filled[1] = count;
    r->frame.next = list + list->skip;
    return enter(r, list + list->skip - 1, target, NULL);
}

static PyObject *make_map(const Program *program, const Step *key, PyObject *places) {
    /* Hashing the value of an open enum would run Python code. */
    if (key->kind == LOOKUP && key[key->target].is_open) return NULL;
    PyObject *map = PyObject_CallNoArgs(program->map), **parts = PySequence_Fast_ITEMS(places);
    for (Py_ssize_t i = 0; map && i < PyTuple_GET_SIZE(places); i += 2)
        if (PyDict_SetItem(map, parts[i], parts[i + 1]) < 0 || PyDict_GET_SIZE(map) <= i / 2)
            Py_CLEAR(map); /* or else a key is repeated */
    return map;
}

INLINE bool read_maybe(Reader *r, const Step *step, PyObject **target) {
    wide is_present = r->at != r->end;
    if (likely(step->extent == FLAG)) {
        if (!is_present || ((is_present = *r->at++) > 1 && !r->c->lenient)) return false;
    } else if (step->extent == MARKER) {
        is_present = !take_literal(r, step->instance);
    } else if (step->extent == COMPUTED && !compute(r, step, &is_present)) {
        return false;
    }
    if (!is_present) *target = Py_NewRef(step->value), r->frame.next = step + step->skip;
    return true;
}

/* Its variables are the start and the end of the sized part around it. */
INLINE bool open_frame(Reader *r, const Step *frame) {
    Py_ssize_t size;
    if (!take_size(r, frame, &size)) return false;
    wide *outer = variable_of(r, frame->variable);
    outer[0] = r->c->start - r->c->file, outer[1] = r->end - r->c->file;
    r->c->start = r->at, r->end = r->at + size;
    return true;
}

INLINE bool close_frame(Reader *r, const Step *frame) {
    if (r->at != r->end) return false;
    const wide *outer = variable_of(r, frame->variable);
    r->c->start = r->c->file + outer[0], r->end = r->c->file + outer[1];
    return true;
}

#pragma GCC diagnostic error "-Wswitch-enum"
INLINE bool read_all(Reader *r) {
    Context *c = r->c;
    for (;;) {
        const Step *step = r->frame.next++;
        PyObject **target = r->frame.parts + step->index;
        uint64_t bits;
        wide number;
        bool ok = true;
        switch (step->kind) {
        case UNSIGNED:
            ok = take_word(r, &step->number, &bits) && (*target = make_unsigned(bits));
            break;
        case INTEGER:
            ok = take(r, &step->number, &number) && (*target = make_integer(&step->number, number));
            break;
        case FLOAT: ok = (*target = read_float(r, step)); break;
        case BOOLEAN:
            ok = take(r, &step->number, &number) && (*target = make_bool(number, c->lenient));
            break;
        case STRING: ok = (*target = read_string(r)); break;
        case TEXT: ok = (*target = read_text(r, step)); break;
        case BLOB: ok = (*target = read_blob(r, step)); break;
        case LOOKUP: ok = (*target = read_member(r, step)); break;
        case CALL: ok = read_record(r, step + step->target, target); break;
        case SWITCH: ok = (step = read_tag(r, step)) && read_record(r, step, target); break;
        case LIST: ok = read_list(r, step, target); break;
        case STRINGS: ok = read_strings(r, step, target); break;
        case OPEN_LIST: ok = open_list(r, step, target); break;
        case MAP:
            Py_SETREF(*target, make_map(c->program, step + step->target, *target));
            ok = *target;
            break;
        case MAYBE: ok = read_maybe(r, step, target); break;
        case OMITTED:
            *target = Py_NewRef(step->value);
            if (step->variable) *variable_of(r, step->variable) = step->constant;
            break;
        case TAG: ok = (*target = make_integer(&step->number, c->tag)); break;
        case NOTE:
            ok = measure(step + step->target, *target, variable_of(r, step->variable));
            break;
        case NEXT:
            step += step->target;
            if (r->frame.parts == r->frame.last) {
                leave(r);
            } else {
                r->frame.parts += step->stride, r->frame.next = step + 1;
                r->pending -= !step->may_be_empty;
            }
            break;
        case MORE: ok = continue_list(r, step + step->target); break;
        case FRAME: ok = open_frame(r, step); break;
        case FRAME_END: ok = close_frame(r, step + step->target); break;
        case DERIVED:
            ok = take(r, &step->number, &number) &&
                 (number >= 0 || (step->number.is_signed && !step->is_length));
            *variable_of(r, step->variable) = number;
            break;
        case CONSTANT:
            ok = take(r, &step->number, &number) &&
                 (number == step->constant || (step->is_unused && c->lenient));
            break;
        case LITERAL: ok = take_literal(r, step->value); break;
        case WORD:
            ok = take(r, &step->number, &c->word) && (!(c->word & ~step->constant) || c->lenient);
            break;
        case PADDING: ok = read_padding(r, step); break;
        case MARK: *variable_of(r, step->variable) = r->at - c->file; break;
        case CHECKSUM:
            bits = r->at - c->file;
            ok = take(r, &step->number, &number) &&
                 number == checksum_of(step, c->variables.top, c->file, bits);
            break;
        case VERSION:
            ok = take(r, &step->number, &c->version) && c->version >= c->program->oldest &&
                 c->version <= c->program->newest;
            break;
        case UNLESS:
            if ((ok = compute(r, step, &number)) && !number) r->frame.next = step + step->skip;
            break;
        case JUMP: r->frame.next = step + step->skip; break;
        case RELEASE: c->variables.top -= step->variable * sizeof(wide); break;
        case SHARED_END:
            if (c->unfinished) c->unfinished->size = r->at - c->unfinished->start;
            /* fall through */
        case END: leave(r); break;
        case UNMARKED:
        case WORD_END: break;
        case FINISH: return r->at == r->end;
        case MEASURE:
        case APART:
        case APART_END:
        case RECORD:
        case CHOICE:
        case MEMBER: return false;
        default: __builtin_unreachable();
        }
        if (unlikely(!ok)) return false;
    }
}

PyObject *read_packed(const Program *program, const Step *root, const Py_buffer *data,
                      PyObject *views, bool lenient) {
    const uint8_t *file = data->len ? data->buf : (const uint8_t *)"", *end = file + data->len;
    PyObject *value = NULL;
    Context c = {program, file, file, views, lenient, .empty_items = program->max_empty_items};
    Reader r = {file, end, end, {root + 1, &value}, .c = &c};
    if (!reserve_variables(&c.variables, root->variable) || !read_all(&r)) Py_CLEAR(value);
    PyMem_Free(r.stack.bottom);
    PyMem_Free(c.variables.bottom);
    return value;
}

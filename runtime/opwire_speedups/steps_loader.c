/* Load the steps of a table, and check all that the reader and the writer rely on for their safety.
 */
#include "steps_loader.h"

#define AT(place) (l->program->steps[place])
#define PLAIN(kind, ...) ((Step){kind, -1, __VA_ARGS__})

static bool append(Loader *l, Step step) {
    if (l->count == l->room) {
        Step *steps = PyMem_Realloc(l->program->steps, (l->room = 2 * l->room + 64) * sizeof step);
        if (!steps) return PyErr_NoMemory();
        l->program->steps = steps;
    }
    AT(l->count++) = step;
    return true;
}

/* The step at `opener` holds all that follows it so far. */
static bool enclose(Loader *l, int opener) { return AT(opener).skip = l->count - opener, true; }

static bool close_with(Loader *l, int opener, Kind kind) {
    Step closer = PLAIN(kind, .target = opener - l->count);
    return append(l, closer) && enclose(l, opener);
}

static bool find_field(Loader *l, PyObject *name, int *index) {
    *index = l->class ? find_member(l->class, PyUnicode_AsUTF8(name)) : -1;
    return require(*index >= 0, "a field that its class lacks");
}

static bool load_step(Loader *l, PyObject *node, int index);
static bool load_entries(Loader *l, PyObject *list);
static bool load_body(Loader *l, PyObject *node, Step record, PyObject *size, bool is_inner);

static bool open_frame(Loader *l, PyObject *size) {
    Step frame = PLAIN(FRAME, .variable = l->variable_count += 2);
    return load_extent(l, size, &frame) && require(frame.extent <= COMPUTED, "an invalid size") &&
           append(l, frame);
}

static bool load_repeat(Loader *l, PyObject *node, Step list) {
    PyObject *item, *count, *key = Py_None;
    int at = l->count, is_array = 0, may_be_empty = 0, most_taken = 1;
    if (!FIELDS(node, "OO|Oppi", &item, &count, &key, &is_array, &may_be_empty, &most_taken) ||
        !load_extent(l, count, &list))
        return false;
    list.stride = key == Py_None ? 1 : 2;
    list.may_be_empty = may_be_empty;
    list.is_weighted = most_taken > 1;
    list.kind = list.extent > COMPUTED || list.is_weighted ? OPEN_LIST : LIST;
    if (list.kind == OPEN_LIST) list.variable = l->variable_count += 2;
    if (!require(list.extent <= REST || (list.extent == UNTIL && list.stride == 1), "no count") ||
        !append(l, list) || (list.stride == 2 && !load_step(l, key, 0)) ||
        !load_step(l, item, list.stride - 1) || !close_with(l, at, list.kind == LIST ? NEXT : MORE))
        return false;
    if (list.stride == 1) {
        if (list.kind == LIST && AT(at + 1).kind == STRING) AT(at).kind = STRINGS;
        return true;
    }
    if (AT(at + 1).kind == BLOB) AT(at + 1).is_key = true;
    return append(l, (Step){MAP, list.index, .target = at + 1 - l->count});
}

static bool load_maybe(Loader *l, PyObject *node, Step maybe) {
    PyObject *item, *presence = NULL, *none = Py_None;
    int at = l->count;
    if (!FIELDS(node, "O|OO", &item, &presence, &none) ||
        (presence && !load_extent(l, presence, &maybe)) ||
        !(maybe.value = keep(l, Py_NewRef(none))))
        return false;
    if (!presence) maybe.extent = FLAG;
    maybe.kind = MAYBE;
    if (maybe.extent != MARKER)
        return append(l, maybe) && load_step(l, item, maybe.index) && enclose(l, at);
    Step mark = PLAIN(MARK, .variable = ++l->variable_count);
    return append(l, maybe) && append(l, mark) && load_step(l, item, maybe.index) &&
           append(l, PLAIN(UNMARKED, .variable = mark.variable, .value = maybe.instance)) &&
           enclose(l, at);
}

static bool is_word(const Number *number) { return number->mask && !number->is_signed; }

/* A Lookup or a Call has its type's name for an `instance`, until all types are loaded. */
static bool load_step(Loader *l, PyObject *node, int index) {
    Step step = {.index = index};
    PyObject *first = NULL, *second, *third = Py_None;
    int flag = 0, at = l->count;
    if (is(node, "Repeat")) return load_repeat(l, node, step);
    if (is(node, "Maybe")) return load_maybe(l, node, step);
    if (is(node, "Frame"))
        return FIELDS(node, "OO", &first, &second) && open_frame(l, second) &&
               load_step(l, first, index) && close_with(l, at, FRAME_END);
    if (is(node, "Body"))
        return append(l, (Step){CALL, index, .target = 2}) && append(l, PLAIN(JUMP)) &&
               load_body(l, node, PLAIN(RECORD), NULL, true) && enclose(l, at + 1);
    bool ok;
    if (is(node, "Integer")) {
        ok = load_number(l, node, &step.number);
        step.kind = is_word(&step.number) ? UNSIGNED : INTEGER;
    } else if (is(node, "Float")) {
        ok = load_number(l, node, &step.number) && FIELDS(node, "OO|p", &first, &second, &flag);
        step.kind = FLOAT, step.is_bfloat = flag;
    } else if (is(node, "Boolean")) {
        ok = FIELDS(node, "|O", &first) && (!first || load_number(l, first, &step.number));
        step.kind = BOOLEAN, step.number = first ? step.number : fixed_number(1, false, false);
    } else if (is(node, "Blob") || is(node, "Text")) {
        ok = FIELDS(node, "O|p", &first, &flag) && load_extent(l, first, &step);
        bool has_u32 = is_word(&step.number) && step.number.size == 4 && !flag;
        step.kind = is(node, "Blob") ? BLOB : has_u32 ? STRING : TEXT, step.is_filled = flag;
    } else if (is(node, "Lookup")) {
        ok = FIELDS(node, "UO|O", &first, &second, &third) &&
             load_number(l, second, &step.number) && (step.instance = keep(l, Py_NewRef(first))) &&
             (step.value = keep(l, Py_NewRef(third)));
        step.kind = LOOKUP;
    } else {
        ok = require(is(node, "Call"), "an unknown step") && FIELDS(node, "U|O", &first, &third) &&
             (third == Py_None || (step.expression = load_expression(l, third))) &&
             (step.instance = keep(l, Py_NewRef(first)));
        step.kind = CALL;
    }
    return ok && append(l, step);
}

/* The variable that says where the writer keeps the bytes of a field, or 0. */
static int scratch_of(Loader *l, int index, bool is_new) {
    PyObject *name = Py_BuildValue("Oi", l->class, index);
    int found =
        name && (is_new || PyDict_GetItem(l->variables, name)) ? variable_named(l, name) : 0;
    Py_XDECREF(name);
    return found;
}

static bool load_store(Loader *l, PyObject *node) {
    PyObject *name, *step, *variable = Py_None;
    int at = l->count, index;
    if (!FIELDS(node, "UO|O", &name, &step, &variable) || !find_field(l, name, &index) ||
        !load_step(l, step, index))
        return false;
    AT(at + (AT(at).kind == MAYBE)).scratch = scratch_of(l, index, false);
    if (variable == Py_None) return true;
    Step note = {NOTE, index, .target = at - l->count, .variable = variable_named(l, variable)};
    return note.variable && append(l, note);
}

static bool load_constant(Loader *l, PyObject *node) {
    Step step = PLAIN(CONSTANT);
    PyObject *name, *number, *value, *fault = Py_None;
    if (!FIELDS(node, "OOO|O", &name, &number, &value, &fault)) return false;
    if (PyBytes_Check(value))
        return keep(l, Py_NewRef(value)) && append(l, PLAIN(LITERAL, .value = value));
    step.is_unused = is_text(fault, "unused_slot");
    if (!load_number(l, number, &step.number)) return false;
    bool is_bfloat = PyTuple_GET_SIZE(number) > 3;
    return (is(number, "Float")
                ? require(unbox_float_bits(step.number.size, is_bfloat, value, &step.constant),
                          "an invalid constant")
                : load_wide(value, &step.constant)) &&
           append(l, step);
}

static bool load_spans(Loader *l, PyObject *list, Step *checksum) {
    int *spans = allocate(l, (2 * PyList_GET_SIZE(list) + 1) * sizeof *spans);
    PyObject *start, *end;
    checksum->spans = spans;
    for (Py_ssize_t i = 0; spans && i < PyList_GET_SIZE(list); i++)
        if (!PyArg_Parse(PyList_GET_ITEM(list, i), "(OO)", &start, &end) ||
            !(*spans++ = variable_named(l, start)) || !(*spans++ = variable_named(l, end)))
            return false;
    return spans;
}

static bool open_unless(Loader *l, PyObject *condition) {
    const Expression *tree = load_expression(l, condition);
    return tree && append(l, PLAIN(UNLESS, .expression = tree));
}

static bool load_when(Loader *l, PyObject *node) {
    PyObject *condition, *then, *otherwise = NULL;
    int at = l->count;
    if (!FIELDS(node, "OO|O", &condition, &then, &otherwise) || !open_unless(l, condition) ||
        !load_entries(l, then))
        return false;
    int jump = l->count;
    if (!otherwise) return enclose(l, at);
    return append(l, PLAIN(JUMP)) && enclose(l, at) && load_entries(l, otherwise) &&
           enclose(l, jump);
}

static bool load_measure(Loader *l, PyObject *node) {
    PyObject *variable, *path, *step, *condition = Py_None, *size;
    PyObject *factor = small_integers[1], *term = small_integers[0];
    Step last = PLAIN(MEASURE);
    int first = l->count, is_size = 0, index;
    if (!FIELDS(node, "UO!O|OOpO", &variable, &PyList_Type, &path, &step, &factor, &term, &is_size,
                &condition) ||
        !load_wide(factor, &last.factor) || !load_wide(term, &last.term) ||
        !require(last.factor && PyList_GET_SIZE(path), "an invalid measure") ||
        !find_field(l, PyList_GET_ITEM(path, 0), &index) ||
        !(last.variable = variable_named(l, variable)) ||
        (condition != Py_None && !open_unless(l, condition)))
        return false;
    int at = l->count;
    if (!is_size) { /* the step itself is only looked at */
        last.index = index;
        if (!(last.value = keep(l, PyList_GetSlice(path, 1, PY_SSIZE_T_MAX))) || !append(l, last) ||
            !load_step(l, step, index) || !enclose(l, at))
            return false;
        return at == first || enclose(l, first);
    }
    bool is_optional = is(step, "Maybe");
    last.kind = APART_END, last.scratch = scratch_of(l, index, true);
    Step apart = {APART, is_optional ? index : -1, .variable = l->variable_count += 2};
    if ((is_optional && !FIELDS(step, "O|OO", &step, &size, &size)) ||
        !require(is(step, "Frame") && last.scratch, "a size without a sized part") ||
        !FIELDS(step, "OO", &step, &size) || !append(l, apart) || !load_step(l, step, index))
        return false;
    last.target = at - l->count;
    return enclose(l, at) && append(l, last) && (at == first || enclose(l, first));
}

static bool load_entry(Loader *l, PyObject *node) {
    if (is(node, "Store")) return load_store(l, node);
    if (is(node, "Constant")) return load_constant(l, node);
    if (is(node, "When")) return load_when(l, node);
    if (is(node, "Measure")) return load_measure(l, node);
    Step step = PLAIN(MARK);
    PyObject *name, *held, *other = small_integers[0], *variable = Py_None;
    int flag = 0, at = l->count;
    bool ok;
    if (is(node, "Word")) {
        step.kind = WORD;
        return FIELDS(node, "OOO", &held, &other, &variable) &&
               load_number(l, held, &step.number) && load_wide(variable, &step.constant) &&
               append(l, step) && load_entries(l, other) && close_with(l, at, WORD_END);
    } else if (is(node, "Derived")) {
        ok = FIELDS(node, "OOU|p", &name, &held, &variable, &flag) &&
             load_number(l, held, &step.number);
        step.kind = DERIVED, step.is_length = flag;
    } else if (is(node, "Omitted")) {
        ok = FIELDS(node, "UO|OO", &name, &held, &variable, &other) &&
             find_field(l, name, &step.index) && (step.value = keep(l, Py_NewRef(held))) &&
             load_wide(other, &step.constant);
        step.kind = OMITTED;
    } else if (is(node, "Padding")) {
        ok = FIELDS(node, "OO|bp", &name, &held, &step.fill, &flag) &&
             (step.expression = load_expression(l, held));
        step.kind = PADDING, step.is_from_file = flag;
    } else if (is(node, "Checksum")) {
        ok = FIELDS(node, "OOO!", &name, &held, &PyList_Type, &other) &&
             load_number(l, held, &step.number) && load_spans(l, other, &step);
        step.kind = CHECKSUM;
    } else {
        ok = require(is(node, "Mark"), "an unknown entry") && FIELDS(node, "U", &variable);
    }
    return ok && (variable == Py_None || (step.variable = variable_named(l, variable))) &&
           append(l, step);
}

static bool load_entries(Loader *l, PyObject *list) {
    if (!require(PyList_Check(list), "no list of entries")) return false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++)
        if (!load_entry(l, PyList_GET_ITEM(list, i))) return false;
    return true;
}

/* Whether the same bytes always give the same record, and it holds no other. */
static bool is_shareable(const Step *step, const Step *end) {
    for (; step < end; step++)
        if (step->kind == CALL || step->kind == PADDING || step->kind == TAG ||
            step->extent == REST || step->may_be_empty ||
            step->kind == BLOB /* seldom comes again, so looking costs more than it saves */)
            return false;
    return true;
}

static bool begin_scope(Loader *l) {
    PyDict_Clear(l->variables);
    l->variable_count = 0;
    return true;
}

/* A `size` makes all of its entries a sized part. An inner body has no variables of its own. */
static bool load_body(Loader *l, PyObject *node, Step record, PyObject *size, bool is_inner) {
    PyObject *entries, *prelude = NULL;
    PyTypeObject *outer = l->class;
    int at = l->count;
    bool is_unknown = is(node, "Unknown");
    if (!require(is(node, "Body") || is_unknown, "no body where one belongs") ||
        !FIELDS(node, "OO|O", &record.value, &entries, &prelude) ||
        !require(is_slotted_class(record.value), "a class with more than fields") ||
        !keep(l, Py_NewRef(record.value)) || (!is_inner && !begin_scope(l)))
        return false;
    l->class = (PyTypeObject *)record.value;
    if (!field_count(l->class) && !(record.instance = keep(l, PyObject_CallNoArgs(record.value))))
        return false;
    Step tag = {TAG, find_member(l->class, "tag"), .number = record.number};
    if (!append(l, record) || (prelude && !load_entries(l, prelude))) return false;
    AT(at).target = l->count - at;
    if (is_unknown && !(require(tag.index >= 0, "no tag") && append(l, tag))) return false;
    int frame = l->count;
    if ((size && !open_frame(l, size)) || !load_entries(l, entries) ||
        (size && !close_with(l, frame, FRAME_END)))
        return false;
    l->class = outer;
    AT(at).variable = is_inner ? 0 : l->variable_count;
    AT(at).is_shareable = !is_inner && !record.instance && is_shareable(&AT(at), &AT(l->count));
    return (!AT(at).variable || append(l, PLAIN(RELEASE, .variable = AT(at).variable))) &&
           append(l, PLAIN(AT(at).is_shareable ? SHARED_END : END));
}

static void insert(int *table, uint32_t mask, uint64_t key, int distance) {
    uint32_t at = hash_of(key);
    while (table[at & mask]) at++;
    table[at & mask] = distance;
}

/* The cases of the CHOICE that was last appended. */
static bool load_cases(Loader *l, PyObject *cases, PyObject *fallback, PyObject *size) {
    int at = l->count - 1;
    uint32_t room = 2;
    while (room < 4 * PyList_GET_SIZE(cases)) room *= 2;
    int *tables = allocate(l, 2 * room * sizeof *tables);
    if (!tables) return false;
    AT(at).by_number = tables, AT(at).by_value = tables + room, AT(at).mask = room - 1;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(cases); i++) {
        PyObject *number, *condition = Py_None, *body = Py_None;
        Step option = PLAIN(AT(at).value ? MEMBER : RECORD, .takes = 1);
        int place = l->count;
        if (!FIELDS(PyList_GET_ITEM(cases, i), "OO|OOi", &number, &option.value, &condition, &body,
                    &option.takes) ||
            !load_wide(number, &option.constant) ||
            (condition != Py_None && !(option.expression = load_expression(l, condition))) ||
            !(option.kind == MEMBER ? keep(l, Py_NewRef(option.value)) && append(l, option)
                                    : load_body(l, body, option, size, false)))
            return false;
        insert(tables, room - 1, option.constant, place - at);
        insert(tables + room, room - 1, (uintptr_t)AT(place).value, place - at);
        /* Skipping the payload of a fallback is left to Python. */
        if (!size && PyObject_RichCompareBool(number, fallback, Py_EQ) > 0)
            AT(at).fallback = place - at;
    }
    return true;
}

static bool load_type(Loader *l, PyObject *node) {
    PyObject *name, *tag, *cases, *fallback = Py_None, *absent;
    PyObject *size = Py_None, *unknown = Py_None, *word = Py_None;
    Step choice = PLAIN(CHOICE);
    int at = l->count, is_open = 0;
    if (is(node, "Members"))
        return FIELDS(node, "O!O!|OOp", &PyType_Type, &choice.value, &PyList_Type, &cases,
                      &fallback, &absent, &is_open) &&
               keep(l, Py_NewRef(choice.value)) && (choice.is_open = is_open, append(l, choice)) &&
               load_cases(l, cases, fallback, NULL);
    if (!is(node, "Switch")) return load_body(l, node, PLAIN(RECORD), NULL, false);
    if (!FIELDS(node, "OOO!|OOOO", &name, &tag, &PyList_Type, &cases, &size, &fallback, &unknown,
                &word) ||
        !load_number(l, word == Py_None ? tag : word, &choice.number) ||
        (word != Py_None && !(choice.bit_field = new_number(l, tag))) || !append(l, choice) ||
        !load_cases(l, cases, fallback, size = size == Py_None ? NULL : size))
        return false;
    if (unknown == Py_None) return true;
    AT(at).unknown = l->count - at;
    PyObject *body = keep(
        l, Py_BuildValue("sO[(ss(s(s)))]", "Unknown", unknown, "Store", "payload", "Blob", "Rest"));
    return body && load_body(l, body, PLAIN(RECORD, .number = choice.number), size, false);
}

/* A root is walked as a record whose one field is the value. */
static bool load_root(Loader *l, PyObject *root, PyObject *magic, PyObject *version) {
    Step width = PLAIN(VERSION);
    PyObject *number, *oldest, *newest;
    int at = l->count;
    if (!begin_scope(l) || !append(l, PLAIN(RECORD)) || (magic && !load_constant(l, magic)))
        return false;
    if (version &&
        !(PyArg_Parse(version, "(OOO)", &number, &oldest, &newest) &&
          load_wide(oldest, &l->program->oldest) && load_wide(newest, &l->program->newest) &&
          load_number(l, number, &width.number) && append(l, width)))
        return false;
    if (!load_step(l, root, 0)) return false;
    AT(at).variable = l->variable_count;
    return append(l, PLAIN(FINISH));
}

/* Load each value of a dict, and return a dict of where each then lies. */
static PyObject *load_all(Loader *l, PyObject *dict, bool are_roots) {
    PyObject *places = keep(l, PyDict_New()), *key, *node;
    for (Py_ssize_t i = 0; places && dict && PyDict_Next(dict, &i, &key, &node);) {
        PyObject *place = keep(l, PyLong_FromLong(l->count));
        if (!place || PyDict_SetItem(places, key, place) < 0 ||
            !(are_roots ? load_root(l, node, NULL, NULL) : load_type(l, node)))
            return NULL;
    }
    return places;
}

static bool link_types(Loader *l, PyObject *places) {
    for (int at = 0; at < l->count; at++) {
        Step *step = &AT(at);
        if ((step->kind != CALL && step->kind != LOOKUP) || !step->instance) continue;
        PyObject *place = PyDict_GetItem(places, step->instance);
        if (!require(place, "no such type")) return false;
        const Step *type = step + (step->target = PyLong_AsLong(place) - at);
        bool is_enum = type->kind == CHOICE && type->value;
        if (!require(is_enum == (step->kind == LOOKUP), "a type of the wrong kind")) return false;
        if (type->kind == CHOICE && !is_enum) step->kind = SWITCH;
    }
    return true;
}

/* Whether making one runs no Python code. */
static bool is_dict_class(const PyTypeObject *class) {
    return Py_IS_TYPE(class, &PyType_Type) && class->tp_new == PyDict_Type.tp_new &&
           class->tp_init == PyDict_Type.tp_init && class->tp_base == &PyDict_Type;
}

bool load_program(Program *program, PyObject *table) {
    static char *KEYS[] = {"format", "types",   "root",     "map",   "max_depth", "max_empty_items",
                           "magic",  "version", "overlong", "reads", "writes",    NULL};
    PyObject *format, *types, *root, *magic = NULL, *version = NULL, *reads = NULL, *writes = NULL;
    int overlong = 0;
    Loader loader = {program}, *l = &loader;
    if (!(program->kept = PyList_New(0))) return false;
    PyObject *no_arguments = keep(l, PyTuple_New(0)), *places;
    if (!no_arguments || !(l->variables = keep(l, PyDict_New())) ||
        !PyArg_ParseTupleAndKeywords(
            no_arguments, table, "OO!OO!nn|OOpO!O!", KEYS, &format, &PyDict_Type, &types, &root,
            &PyType_Type, &program->map, &program->max_frames, &program->max_empty_items, &magic,
            &version, &overlong, &PyDict_Type, &reads, &PyDict_Type, &writes))
        return false;
    program->max_frames = Py_MAX(program->max_frames - 1, 0);
    program->has_version = version;
    program->overlong = overlong;
    return require(is_dict_class((PyTypeObject *)program->map), "an invalid class of maps") &&
           keep(l, Py_NewRef(program->map)) && load_root(l, root, magic, version) &&
           (program->reads = load_all(l, reads, true)) &&
           (program->writes = load_all(l, writes, true)) && (places = load_all(l, types, false)) &&
           link_types(l, places);
}

void free_program(Program *program) {
    for (struct Block *block = program->blocks, *next; block; block = next) {
        next = block->next;
        PyMem_Free(block);
    }
    PyMem_Free(program->steps);
    Py_XDECREF(program->kept);
}

/* Load the rows of a table, and check all that the walks rely on for their safety. */
#include "layout.h"

#include <structmember.h>

static const char *const KINDS[] = {
    [UNSIGNED] = "unsigned",
    [SIGNED] = "signed",
    [FLOAT] = "float",
    [BOOL] = "bool",
    [STRING] = "string",
    [BYTES] = "bytes",
    [ENUM] = "enum",
    [UNIT] = "unit",
    [UNUSED] = "unused",
    [OPTIONAL] = "optional",
    [ITEMS] = "items",
    [RECORD] = "record",
    [UNION] = "union",
    [WIDE] = "wide",
    [HALF] = "half",
    [BFLOAT] = "bfloat",
    [BITS] = "bits",
    [COUNT] = "count",
    [SAME_COUNT] = "same count",
    [ALIGN] = "align",
    [OMITTED] = "omitted",
    [TRAILING] = "trailing",
    [PAIR] = "pair",
    [SIZED] = "sized",
    [MAP] = "map",
    [OPEN] = "open",
};
static const char *const ENCODINGS[] = {"little", "big",  "wide little", "wide big",
                                        "varu",   "vari", "zigzag"};
static const char *const EXTENTS[] = {"u32", "prefix", "counted", "rest", "nul", "until"};

static const Type THE_END = {END};

bool require(bool holds, const char *problem) {
    if (!holds) PyErr_Format(PyExc_ValueError, "the layout table has %s", problem);
    return holds;
}

static void *zeros(size_t count, size_t size) {
    void *block = PyMem_Calloc(count, size);
    return block ? block : PyErr_NoMemory();
}

static bool find_row(const Layout *layout, Py_ssize_t row, const Type **type) {
    if (!require(row >= 0 && row < layout->count, "no such row")) return false;
    *type = &layout->types[row];
    return true;
}

static bool find_name(const char *name, const char *const *names, unsigned count, unsigned *index) {
    for (*index = 0; *index < count; ++*index)
        if (names[*index] && !strcmp(names[*index], name)) return true;
    return require(false, "an unknown name");
}

#define FIND_NAME(name, names, index) find_name(name, names, Py_ARRAY_LENGTH(names), index)

static bool load_parts(const Layout *layout, Type *type, PyObject *parts) {
    type->count = PyTuple_GET_SIZE(parts);
    if (!(type->parts = zeros(type->count + 1, sizeof(Part)))) return false;
    type->parts[type->count].type = &THE_END;
    for (Py_ssize_t i = 0; i < type->count; i++) {
        Part *part = &type->parts[i];
        Py_ssize_t row;
        unsigned long long number;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(parts, i), "nOKO", &row, &part->value, &number,
                              &part->absent) ||
            !find_row(layout, row, &part->type))
            return false;
        part->number = number;
        if (part->absent == Py_Ellipsis) part->absent = NULL;
    }
    return true;
}

static bool load_row(const Layout *layout, Type *type, PyObject *row) {
    const char *kind, *encoding, *extent;
    Py_ssize_t item, fallback, prefix, key;
    int is_empty, is_text;
    unsigned long long bits;
    PyObject *parts, *open;
    if (!PyArg_ParseTuple(row, "sinnpKOO!nssniiiiinpO", &kind, &type->size, &item, &type->length,
                          &is_empty, &bits, &type->value, &PyTuple_Type, &parts, &fallback,
                          &encoding, &extent, &prefix, &type->unit, &type->plus, &type->shift,
                          &type->width, &type->align, &key, &is_text, &open) ||
        !FIND_NAME(kind, KINDS, &type->kind) || !FIND_NAME(encoding, ENCODINGS, &type->encoding) ||
        !FIND_NAME(extent, EXTENTS, &type->extent) || !find_row(layout, item, &type->item) ||
        !find_row(layout, prefix, &type->prefix) || !load_parts(layout, type, parts) ||
        !require(fallback < type->count, "no such fallback") ||
        !require(key < type->count, "no such key"))
        return false;
    type->is_empty = is_empty;
    type->bits = bits;
    type->key = key < 0 ? NULL : &type->parts[key];
    type->is_text = is_text;
    type->open = open == Py_None ? NULL : open;
    type->fallback = fallback < 0 ? NULL : &type->parts[fallback];
    return true;
}

/* Whether instances hold only the class's own `__slots__`, and need no special constructor. */
bool is_slotted_class(PyObject *object) {
    if (!PyType_Check(object)) return false;
    PyTypeObject *class = (PyTypeObject *)object;
    if (!PyType_IS_GC(class) || class->tp_dictoffset || class->tp_weaklistoffset) return false;
    return class->tp_base && class->tp_base->tp_basicsize == sizeof(PyObject) &&
           class->tp_new == PyBaseObject_Type.tp_new && !class->tp_itemsize;
}

/* Whether it is stored in a record, and is no part of its value. */
static bool is_filler(const Type *type) {
    Kind kind = type->kind;
    return kind == UNUSED || kind == ALIGN || kind == COUNT || kind == SAME_COUNT;
}

/* A number, a string or the like, or a list of those, which its own bytes delimit. */
static bool holds_no_record(const Type *type) {
    if (type->kind == ITEMS && !type->is_empty) type = type->item;
    return type->kind < OPTIONAL && type->extent != TO_REST;
}

Py_ssize_t find_member(const PyTypeObject *class, const char *name) {
    for (const PyMemberDef *member = class->tp_members; name && member && member->name; member++)
        if (member->type == T_OBJECT_EX && !strcmp(name, member->name))
            return (member->offset - sizeof(PyObject)) / sizeof(PyObject *);
    return -1;
}

static bool index_fields(Type *record) {
    if (!require(is_slotted_class(record->value), "a class with more than fields")) return false;
    const PyTypeObject *class = (PyTypeObject *)record->value;
    Py_ssize_t count = 0;
    record->is_shareable = true;
    for (Part *field = record->parts; field <= record->parts + record->count; field++) {
        field->index = -1;
        Kind kind = field->type->kind;
        if (kind == UNUSED || kind == END) continue;
        record->is_shareable &= holds_no_record(field->type);
        if (kind == ALIGN) continue;
        field->index = find_member(class, PyUnicode_AsUTF8(field->value));
        if (!require(field->index >= 0, "a field that its class lacks")) return false;
        if (is_filler(field->type)) continue;
        for (Part *other = record->parts; other < field; other++)
            if (!require(other->index != field->index || is_filler(other->type),
                         "a repeated field"))
                return false;
        count++;
    }
    count += find_member(class, "_unknown") >= 0;
    return require(count == field_count(class), "too few fields");
}

static bool index_parts(Type *choice) {
    size_t size = 2;
    while (size < 4 * (size_t)choice->count) size *= 2;
    choice->by_number = (Index){zeros(size, sizeof(struct Entry)), size - 1};
    choice->by_value = (Index){zeros(size, sizeof(struct Entry)), size - 1};
    if (!choice->by_number.entries || !choice->by_value.entries) return false;
    for (Part *part = choice->parts; part < choice->parts + choice->count; part++) {
        uint64_t address = (uintptr_t)part->value;
        *entry_of(&choice->by_number, part->number) = (struct Entry){part->number, part};
        *entry_of(&choice->by_value, address) = (struct Entry){address, part};
        Kind kind = (part->type->kind == SIZED ? part->type->item : part->type)->kind;
        if (choice->kind == UNION && !require(kind == RECORD || kind == UNIT, "an invalid variant"))
            return false;
    }
    return true;
}

static bool set_mask(Type *type, int least) {
    int size = type->size;
    if (!require(size >= least && size <= 8 && !(size & (size - 1)), "an invalid size"))
        return false;
    type->mask = UINT64_MAX >> (64 - 8 * size);
    return true;
}

static bool has_prefix(const Type *type) {
    return require(is_integer(type->prefix), "a length that is no integer");
}

static bool wraps_item(const Type *type) {
    return require(type->count == 1 && type->parts->type == type->item, "a list without its item");
}

static bool complete_bits(Type *type) {
    if (!require(type->shift >= 0 && type->width > 0 && type->length <= 64 &&
                     type->length - type->width >= type->shift &&
                     (is_integer(type->item) || type->item->kind == BOOL),
                 "an invalid bit field"))
        return false;
    type->mask = UINT64_MAX >> (64 - type->width);
    return has_prefix(type);
}

/* Whether making one runs no Python code. */
static bool is_dict_class(PyObject *object) {
    const PyTypeObject *class = (PyTypeObject *)object;
    return PyType_CheckExact(object) && class->tp_new == PyDict_Type.tp_new &&
           class->tp_init == PyDict_Type.tp_init && class->tp_base == &PyDict_Type;
}

static bool complete_map(const Type *type) {
    const Type *pairs = type->item;
    return wraps_item(type) && require(is_dict_class(type->value) && pairs->item->kind == PAIR &&
                                           (pairs->kind == ITEMS || pairs->kind == OPEN),
                                       "an invalid map");
}

static bool complete(Type *type) {
    for (Py_ssize_t i = 0; type->kind != RECORD && i < type->count; i++)
        if (!require(!is_filler(type->parts[i].type), "filler outside a record")) return false;
    if (!require(!is_filler(type->item), "filler outside a record") ||
        !require(type->unit > 0 && type->plus >= 0, "an invalid unit") ||
        (type->extent == BY_PREFIX && !has_prefix(type)))
        return false;
    switch (type->kind) {
    case UNSIGNED:
    case SIGNED: return set_mask(type, 1) && require(PyTuple_Check(type->value), "no integers");
    case UNUSED:
    case HALF:
    case BOOL: return set_mask(type, 1);
    case FLOAT: return set_mask(type, 4);
    case BFLOAT: return set_mask(type, 2);
    case WIDE: return require(is_integer(type->item), "an invalid half");
    case BITS: return complete_bits(type);
    case COUNT: return has_prefix(type);
    case ENUM:
    case UNION:
        return set_mask(type, 1) && index_parts(type) &&
               (type->item->kind != RECORD ||
                (has_prefix(type) && require(type->item->count, "no tag")));
    case RECORD: return index_fields(type);
    case PAIR: return require(type->count == 2, "an invalid pair") && (type->parts[1].index = 1);
    case SIZED: return wraps_item(type) && has_prefix(type);
    case MAP: return complete_map(type);
    case TRAILING:
    case OPEN:
    case ITEMS: return wraps_item(type);
    default: return true;
    }
}

bool load_types(Layout *layout, PyObject *rows) {
    Py_ssize_t count = PyTuple_GET_SIZE(rows);
    /* The second half is room for twins. */
    if (!require(count, "no root") || !(layout->types = zeros(2 * count, sizeof(Type))))
        return false;
    layout->count = count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!load_row(layout, &layout->types[i], PyTuple_GET_ITEM(rows, i))) return false;
    layout->is_plain = true;
    for (Type *type = layout->types; type < layout->types + count; type++) {
        if (!complete(type)) return false;
        layout->is_plain &= type->kind < END && !type->encoding && !type->extent;
        if (type->kind < SIZED) continue;
        Type *twin = type + count;
        *twin = *type;
        twin->kind++;
        type->parts[1].type = twin;
    }
    return require(layout->types->kind == ITEMS, "no root");
}

void free_types(Layout *layout) {
    for (Py_ssize_t i = 0; i < layout->count; i++) {
        PyMem_Free(layout->types[i].parts);
        PyMem_Free(layout->types[i].by_number.entries);
        PyMem_Free(layout->types[i].by_value.entries);
    }
    PyMem_Free(layout->types);
}

/* Load the rows of a table, and check all that the walks rely on for their safety. */
#include "layout.h"

#include <structmember.h>

static const char *const KINDS[] = {
    [UNSIGNED] = "unsigned", [SIGNED] = "signed",     [FLOAT] = "float", [BOOL] = "bool",
    [STRING] = "string",     [BYTES] = "bytes",       [ENUM] = "enum",   [UNIT] = "unit",
    [UNUSED] = "unused",     [OPTIONAL] = "optional", [ITEMS] = "items", [RECORD] = "record",
    [UNION] = "union",
};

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

static bool find_kind(const char *name, Kind *kind) {
    for (*kind = 0; *kind < Py_ARRAY_LENGTH(KINDS); ++*kind)
        if (!strcmp(KINDS[*kind], name)) return true;
    return require(false, "an unknown kind");
}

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
    const char *kind;
    Py_ssize_t item, fallback;
    int is_empty;
    unsigned long long bits;
    PyObject *parts;
    if (!PyArg_ParseTuple(row, "sinnpKOO!n", &kind, &type->size, &item, &type->length, &is_empty,
                          &bits, &type->value, &PyTuple_Type, &parts, &fallback) ||
        !find_kind(kind, &type->kind) || !find_row(layout, item, &type->item) ||
        !load_parts(layout, type, parts) || !require(fallback < type->count, "no such fallback"))
        return false;
    type->is_empty = is_empty;
    type->bits = bits;
    type->fallback = fallback < 0 ? NULL : &type->parts[fallback];
    return true;
}

/* Whether instances hold only the class's own `__slots__`, and need no special constructor. */
static bool is_slotted_class(PyObject *object) {
    if (!PyType_Check(object)) return false;
    PyTypeObject *class = (PyTypeObject *)object;
    if (!PyType_IS_GC(class) || class->tp_dictoffset || class->tp_weaklistoffset) return false;
    return class->tp_base && class->tp_base->tp_basicsize == sizeof(PyObject) &&
           class->tp_new == PyBaseObject_Type.tp_new && !class->tp_itemsize;
}

/* A number, a string or the like, or a plain list of those. */
static bool holds_no_record(const Type *type) {
    if (type->kind == ITEMS && !type->is_empty) type = type->item;
    return type->kind < OPTIONAL;
}

/* The index of the class's member of this name, or -1. */
static Py_ssize_t find_member(const PyTypeObject *class, PyObject *name) {
    const char *text = PyUnicode_AsUTF8(name);
    for (const PyMemberDef *member = class->tp_members; text && member && member->name; member++)
        if (member->type == T_OBJECT_EX && !strcmp(text, member->name))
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
        if (field->type->kind == UNUSED || field->type->kind == END) continue;
        record->is_shareable &= holds_no_record(field->type);
        field->index = find_member(class, field->value);
        if (!require(field->index >= 0, "a field that its class lacks")) return false;
        for (Part *other = record->parts; other < field; other++)
            if (!require(other->index != field->index, "a repeated field")) return false;
        count++;
    }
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
        Kind kind = part->type->kind;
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

static bool complete(Type *type) {
    switch (type->kind) {
    case UNSIGNED:
    case SIGNED: return set_mask(type, 1) && require(PyTuple_Check(type->value), "no integers");
    case UNUSED:
    case BOOL: return set_mask(type, 1);
    case FLOAT:
        return set_mask(type, 4) && require(type->count == 2, "a float without its methods");
    case ENUM:
    case UNION: return set_mask(type, 1) && index_parts(type);
    case RECORD: return index_fields(type);
    case ITEMS:
        return require(type->count == 1 && type->parts->type == type->item,
                       "a list without its item");
    default: return true;
    }
}

bool load_types(Layout *layout, PyObject *rows) {
    Py_ssize_t count = PyTuple_GET_SIZE(rows);
    if (!require(count, "no root") || !(layout->types = zeros(count, sizeof(Type)))) return false;
    layout->count = count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!load_row(layout, &layout->types[i], PyTuple_GET_ITEM(rows, i))) return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!complete(&layout->types[i])) return false;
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

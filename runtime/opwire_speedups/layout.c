/* Load the rows of a table, and check all that the walks rely on for their safety. */
#include "layout.h"

static const char *const KINDS[END] = {"unsigned", "signed", "float", "bool",   "enum", "string",
                                       "bytes",    "unit",   "items", "record", "union"};

static const Type THE_END = {END};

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
    for (*kind = 0; *kind < END; ++*kind)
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
    Py_ssize_t item, fallback, key;
    int is_text;
    PyObject *parts, *open;
    if (!PyArg_ParseTuple(row, "sinnOO!ninpO", &kind, &type->size, &item, &type->length,
                          &type->value, &PyTuple_Type, &parts, &fallback, &type->align, &key,
                          &is_text, &open) ||
        !find_kind(kind, &type->kind) || !find_row(layout, item, &type->item) ||
        !load_parts(layout, type, parts) || !require(fallback < type->count, "no such fallback") ||
        !require(key < type->count, "no such key"))
        return false;
    type->key = key < 0 ? NULL : &type->parts[key];
    type->is_text = is_text;
    type->open = open == Py_None ? NULL : open;
    type->fallback = fallback < 0 ? NULL : &type->parts[fallback];
    return true;
}

static bool index_fields(Type *record) {
    if (!require(is_slotted_class(record->value), "a class with more than fields")) return false;
    const PyTypeObject *class = (PyTypeObject *)record->value;
    record->parts[record->count].index = -1;
    for (Part *field = record->parts; field < record->parts + record->count; field++) {
        field->index = find_member(class, PyUnicode_AsUTF8(field->value));
        if (!require(field->index >= 0, "a field that its class lacks")) return false;
        for (Part *other = record->parts; other < field; other++)
            if (!require(other->index != field->index, "a repeated field")) return false;
    }
    bool has_unknown = find_member(class, "_unknown") >= 0;
    return require(record->count + has_unknown == field_count(class), "too few fields");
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
    case SIGNED:
    case BOOL: return set_mask(type, 1);
    case FLOAT: return set_mask(type, 4);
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

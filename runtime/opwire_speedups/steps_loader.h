/* The state of the loader, and how it loads what steps refer to: numbers and expressions. */
#pragma once

#include "steps.h"

typedef struct {
    Program *program;
    int count, room; /* of steps */
    /* Of the record that is being loaded: */
    PyTypeObject *class;
    PyObject *variables; /* a dict of their indices, by name */
    int variable_count;
} Loader;

static void *allocate(Loader *l, size_t size) {
    struct Block *block = PyMem_Calloc(1, sizeof *block + size);
    if (!block) return PyErr_NoMemory();
    block->next = l->program->blocks;
    return (l->program->blocks = block) + 1;
}

/* Take over a new reference, for as long as the program lasts. */
static PyObject *keep(Loader *l, PyObject *object) {
    bool is_kept = object && !PyList_Append(l->program->kept, object);
    Py_XDECREF(object);
    return is_kept ? object : NULL;
}

static bool is_text(PyObject *object, const char *text) {
    return PyUnicode_Check(object) && !PyUnicode_CompareWithASCIIString(object, text);
}

/* Whether it is the tuple of a step of this class. */
static bool is(PyObject *node, const char *name) {
    return PyTuple_Check(node) && PyTuple_GET_SIZE(node) &&
           is_text(PyTuple_GET_ITEM(node, 0), name);
}

/* The fields of such a tuple, by a format of PyArg_ParseTuple. */
#define FIELDS(node, format, ...) PyArg_ParseTuple(node, "O" format, &(PyObject *){0}, __VA_ARGS__)

static bool load_wide(PyObject *object, wide *value) {
    if (!require(PyLong_Check(object), "no integer where one belongs")) return false;
    if (unbox_wide(&(Number){.is_signed = true}, object, value)) return true;
    PyErr_Clear();
    return unbox_wide(&(Number){.is_signed = false}, object, value);
}

/* The index of a variable, or 0. */
static int variable_named(Loader *l, PyObject *name) {
    PyObject *next = PyLong_FromLong(l->variable_count + 1);
    PyObject *found = next && name ? PyDict_SetDefault(l->variables, name, next) : NULL;
    int index = found ? PyLong_AsLong(found) : 0;
    Py_XDECREF(next);
    l->variable_count = Py_MAX(l->variable_count, index);
    return index;
}

static void set_range(Number *number, int bits, bool is_signed) {
    wide most = ~(unsigned __int128)0 >> 1 >> (128 - bits);
    number->bits = bits;
    number->is_signed = is_signed;
    number->least = is_signed || bits == 128 ? -most - 1 : 0;
    number->most = is_signed || bits == 128 ? most : 2 * most + 1;
}

static Number fixed_number(int size, bool is_signed, bool is_big) {
    Number number = {.size = size, .is_big = is_big, .spare = is_signed ? 64 - 8 * size : 0};
    if (size <= 8 && (size == 1 || !is_big)) number.mask = UINT64_MAX >> (64 - 8 * size);
    set_range(&number, 8 * size, is_signed);
    return number;
}

static bool load_number(Loader *l, PyObject *node, Number *number);

static const Number *new_number(Loader *l, PyObject *node) {
    Number *number = allocate(l, sizeof *number);
    return number && load_number(l, node, number) ? number : NULL;
}

static bool load_escapes(Loader *l, PyObject *list, Number *number) {
    struct Escape *escapes = allocate(l, (PyList_GET_SIZE(list) + 1) * sizeof *escapes);
    number->escapes = escapes;
    number->escape = UINT64_MAX;
    for (Py_ssize_t i = 0; escapes && i < PyList_GET_SIZE(list); i++) {
        PyObject *type;
        if (!PyArg_Parse(PyList_GET_ITEM(list, i), "(KO)", &escapes[i].number, &type) ||
            !(escapes[i].type = new_number(l, type)) ||
            !require(escapes[i].type->size && number->stored->size, "an escape of no fixed size"))
            return false;
        number->escape = Py_MIN(number->escape, escapes[i].number);
    }
    return escapes;
}

static bool load_varint(PyObject *node, Number *number) {
    static const char *const FORMS[] = {[VARU] = "varu", "vari", "zigzag", "vlq", "prefix"};
    PyObject *form;
    int stop = 0;
    if (!FIELDS(node, "O|p", &form, &stop)) return false;
    for (number->encoding = PREFIX; number->encoding; number->encoding--)
        if (is_text(form, FORMS[number->encoding])) break;
    number->stop = stop << 7;
    if (!stop && number->encoding != ZIGZAG && number->encoding != PREFIX)
        number->small = number->encoding == VARI ? 64 : 128;
    return require(number->encoding && number->bits <= 64, "an unknown varint");
}

static bool load_number(Loader *l, PyObject *node, Number *number) {
    PyObject *how, *held, *list, *order = Py_None;
    int bits, flag = 0, is_signed = 0;
    unsigned char size;
    if (is(node, "Float") ? !FIELDS(node, "iO|p", &bits, &how, &flag)
                          : !require(is(node, "Integer"), "no number where one belongs") ||
                                !FIELDS(node, "ipO", &bits, &is_signed, &how))
        return false;
    if (!require(bits > 0 && bits <= 128, "an invalid width")) return false;
    set_range(number, bits, is_signed);
    if (is(how, "Fixed"))
        return FIELDS(how, "b|O", &size, &order) && require(8 * size == bits, "an invalid size") &&
               (*number = fixed_number(size, is_signed, is_text(order, "big")), true);
    if (is(how, "Varint")) return load_varint(how, number);
    if (is(how, "BitField"))
        return number->encoding = BIT_FIELD,
               FIELDS(how, "|b", &number->shift) &&
                   require(number->shift + bits <= 128, "no such bit");
    if (is(how, "Escaped"))
        return number->encoding = ESCAPED, FIELDS(how, "OO!", &held, &PyList_Type, &list) &&
                                               (number->stored = new_number(l, held)) &&
                                               load_escapes(l, list, number);
    number->encoding = MAPPED;
    number->unit = 1;
    if (!require(is(how, "Mapped"), "an unknown encoding") ||
        !FIELDS(how, "O|LLp", &held, &number->unit, &number->plus, &flag) ||
        !(number->stored = new_number(l, held)))
        return false;
    number->is_zigzag = flag;
    number->size = number->stored->size;
    return require(number->unit > 0 && number->unit < 1ll << 62 && number->stored->bits <= 64,
                   "an invalid mapping");
}

static const Expression *load_expression(Loader *l, PyObject *node) {
    static const char *const SYMBOLS[] = {[PLUS] = "+", "-",  "*", "//", "%", "<<", ">>",  "&", "|",
                                          "==",         "!=", "<", "<=", ">", ">=", "and", "or"};
    Expression *tree = allocate(l, sizeof *tree);
    PyObject *symbol, *left, *right;
    if (!tree) return NULL;
    if (PyLong_Check(node)) return load_wide(node, &tree->number) ? tree : NULL;
    if (is_text(node, "(version)")) return tree->operator= FILE_VERSION, tree;
    if (PyUnicode_Check(node))
        return tree->operator= VARIABLE, (tree->variable = variable_named(l, node)) ? tree : NULL;
    tree->operator= ABSOLUTE;
    if (is(node, "Absolute"))
        return FIELDS(node, "O", &left) && (tree->left = load_expression(l, left)) ? tree : NULL;
    if (!require(is(node, "Binary"), "an unknown expression") ||
        !FIELDS(node, "OOO", &symbol, &left, &right) || !(tree->left = load_expression(l, left)) ||
        !(tree->right = load_expression(l, right)))
        return NULL;
    for (tree->operator= PLUS; tree->operator<= OR; tree->operator++)
        if (is_text(symbol, SYMBOLS[tree->operator])) return tree;
    return require(false, "an unknown operator"), NULL;
}

/* A length, a size, a tag or a presence. */
static bool load_extent(Loader *l, PyObject *node, Step *step) {
    PyObject *held;
    if (is(node, "Integer")) {
        if (!load_number(l, node, &step->number)) return false;
        return step->most_in_word = step->number.mask ? step->number.most : 0, true;
    }
    if (is(node, "Rest")) return step->extent = REST, true;
    if (is(node, "Terminator"))
        return step->extent = TERMINATOR, FIELDS(node, "|b", &step->terminator);
    if (is(node, "Flag")) return step->extent = FLAG, true;
    if (is(node, "Until"))
        return step->extent = UNTIL,
               FIELDS(node, "O", &held) && (step->value = keep(l, PyObject_CallNoArgs(held)));
    if (is(node, "Marker"))
        return step->extent = MARKER,
               FIELDS(node, "S", &held) && (step->instance = keep(l, Py_NewRef(held)));
    return step->extent = COMPUTED, step->expression = load_expression(l, node);
}

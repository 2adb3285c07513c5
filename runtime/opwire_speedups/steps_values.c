/* The numbers that steps get from expressions and from values. */
#include "steps.h"

static wide floored_remainder(wide a, wide b) {
    wide rest = b == -1 ? 0 : a % b;
    return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Results near the limit of 128 bits are left to Python. */
static bool is_moderate(double estimate) { return fabs(estimate) < 0x1p126; }

bool evaluate_tree(const Expression *tree, const wide *variables, wide version, wide *result) {
    wide a = 0, b = 0;
    if (tree->left && !evaluate_tree(tree->left, variables, version, &a)) return false;
    if ((tree->operator == AND && !a) || (tree->operator == OR && a)) return *result = a, true;
    if (tree->right && !evaluate_tree(tree->right, variables, version, &b)) return false;
    switch (tree->operator) {
    case NUMBER: return *result = tree->number, true;
    case VARIABLE: return variables && (*result = variables[-tree->variable], true);
    case FILE_VERSION: return *result = version, true;
    case ABSOLUTE: return a < 0 ? !__builtin_sub_overflow(0, a, result) : (*result = a, true);
    case PLUS: return !__builtin_add_overflow(a, b, result);
    case MINUS: return !__builtin_sub_overflow(a, b, result);
    case SHIFT_LEFT:
        if (b < 0 || b > 126) return false;
        b = (wide)1 << b;
        /* fall through */
    case TIMES:
        if (a != (int64_t)a || b != (int64_t)b)
            if (!is_moderate((double)a * (double)b)) return false;
        return *result = a * b, true;
    case QUOTIENT:
        if (b == -1) return !__builtin_sub_overflow(0, a, result);
        return b && (*result = a / b - (a % b && (a < 0) != (b < 0)), true);
    case REMAINDER: return b && (*result = floored_remainder(a, b), true);
    case SHIFT_RIGHT: return b >= 0 && b < 128 && (*result = a >> b, true);
    case BIT_AND: return *result = a & b, true;
    case BIT_OR: return *result = a | b, true;
    case EQUAL: return *result = a == b, true;
    case UNEQUAL: return *result = a != b, true;
    case LESS: return *result = a < b, true;
    case AT_MOST: return *result = a <= b, true;
    case GREATER: return *result = a > b, true;
    case AT_LEAST: return *result = a >= b, true;
    case AND:
    case OR: return *result = b, true;
    }
    return false;
}

bool unbox_other_member(const Step *lookup, PyObject *value, const Step **member, wide *number) {
    const Step *choice = lookup + lookup->target;
    if ((*member = case_valued(choice, is_none(lookup->value, value) ? Py_None : value)))
        return *number = (*member)->constant, true;
    if (!choice->is_open || !Py_IS_TYPE(value, (PyTypeObject *)choice->value)) return false;
    PyObject *held = PyObject_GetAttrString(value, "_value_");
    bool fits = held && unbox_integer(&lookup->number, held, number);
    Py_XDECREF(held);
    const Step *listed = fits ? case_numbered(choice, *number) : NULL;
    return fits && !(listed && listed->value == Py_None);
}

bool unbox_unknown_tag(const Step *choice, PyObject *value, wide *tag) {
    const Step *record = choice + choice->unknown;
    if (!choice->unknown || !Py_IS_TYPE(value, (PyTypeObject *)record->value)) return false;
    PyObject *held = fields_of(value)[record[1].index];
    return held && unbox_integer(&choice->number, held, tag) && is_storable(&choice->number, *tag);
}

static bool measure_list(const Step *list, PyObject *value, wide *count) {
    if (list->stride == 2) return PyDict_Check(value) && (*count = PyDict_GET_SIZE(value), true);
    if (!PyTuple_CheckExact(value) && !PyList_CheckExact(value)) return false;
    *count = PySequence_Fast_GET_SIZE(value);
    for (Py_ssize_t i = list->is_weighted ? *count : 0; i--;)
        *count += weight_of(list, PySequence_Fast_GET_ITEM(value, i)) - 1;
    return true;
}

bool measure(const Step *step, PyObject *value, wide *number) {
    for (; step->kind == FRAME || step->kind == MAYBE || step->kind == MARK; step++)
        if (step->kind == MAYBE && is_none(step->value, value)) return *number = 0, true;
    const Step *option;
    Py_ssize_t size;
    switch (step->kind) {
    case UNSIGNED:
    case INTEGER:
        return unbox_integer(&step->number, value, number) && !is_wrapped(&step->number, *number);
    case BOOLEAN: return *number = value == Py_True, PyBool_Check(value);
    case LOOKUP: return unbox_other_member(step, value, &option, number);
    case STRING:
    case TEXT: return unbox_text(value, &size) && (*number = size, true);
    case BLOB: return unbox_blob(value, &size) && (*number = size, true);
    case SWITCH:
        if ((option = case_valued(step + step->target, Py_TYPE(value))))
            return *number = option->constant, true;
        return unbox_unknown_tag(step + step->target, value, number);
    case LIST:
    case STRINGS:
    case OPEN_LIST: return measure_list(step, value, number);
    default: return false;
    }
}

wide checksum_of(const Step *step, const void *variables, const uint8_t *file, Py_ssize_t size) {
    uint32_t crc = 0;
    for (const int *span = step->spans; *span; span += 2) {
        wide start = ((const wide *)variables)[-span[0]], end = ((const wide *)variables)[-span[1]];
        if (start < 0 || start > end || end > size) return -1;
        crc = crc32_of(crc, file + start, end - start);
    }
    return crc;
}

#define MOST_VARIABLES (1 << 22) /* of all the records that are open */

bool reserve_variables(Stack *variables, int count) {
    for (wide *variable; count--; *variable = 0)
        if (!(variable = push(variables, MOST_VARIABLES, sizeof *variable))) return false;
    return true;
}

/* Read and write the integers that are not little-endian words, and compute checksums. */
#include "packed_numbers.h"

typedef unsigned __int128 unsigned_wide;

static wide zigzag(wide number) { return number < 0 ? ~(2 * number) : 2 * number; }

static wide unzigzag(wide number) { return number >> 1 ^ -(number & 1); }

static bool fits(const Number *type, wide value) {
    return value >= type->least && value <= type->most;
}

/* The lowest bits of `word`, as a number of this type. */
static wide lowest(const Number *type, unsigned_wide word) {
    int spare = 128 - type->bits;
    return type->is_signed ? (wide)(word << spare) >> spare : (wide)(word << spare >> spare);
}

static wide load_bytes(const uint8_t *at, int size, bool is_big) {
    unsigned_wide sum = 0;
    for (int i = 0; i < size; i++) sum = sum << 8 | at[is_big ? i : size - 1 - i];
    return sum;
}

static int store_bytes(uint8_t *to, wide value, int size, bool is_big) {
    for (int i = 0; i < size; i++, value >>= 8) to[is_big ? size - 1 - i : i] = value;
    return size;
}

static const uint8_t *parse_groups(const Number *type, const uint8_t *at, const uint8_t *end,
                                   wide *value) {
    wide sum = 0;
    int shift = 0;
    uint8_t byte;
    do {
        if (at == end || shift >= type->bits) return NULL;
        byte = *at++;
        sum = type->encoding == VLQ ? sum << 7 | (byte & 0x7F) : sum | (wide)(byte & 0x7F) << shift;
        shift += 7;
    } while ((byte & 0x80) != type->stop);
    if (type->encoding == VARI && byte & 0x40) sum -= (wide)1 << shift;
    *value = type->encoding == ZIGZAG ? unzigzag(sum) : sum;
    return at;
}

static int spell_groups(const Number *type, wide value, uint8_t *to) {
    if (type->encoding == ZIGZAG) value = zigzag(value);
    int size = 1, least = type->encoding == VARI ? -64 : 0;
    for (wide rest = value; rest < least || rest >= least + 128; rest >>= 7) size++;
    for (int i = 0; i < size; i++, value >>= 7)
        to[type->encoding == VLQ ? size - 1 - i : i] = (value & 0x7F) | (type->stop ^ 0x80);
    to[size - 1] ^= 0x80;
    return size;
}

static const uint8_t *parse_prefixed(const uint8_t *at, const uint8_t *end, wide *value) {
    int size = at == end ? 1 : __builtin_ctz(*at | 0x100) + 1;
    if (end - at < size) return NULL;
    *value = load_bytes(at, size, false) >> Py_MIN(size, 8);
    return at + size;
}

static int spell_prefixed(wide value, uint8_t *to) {
    int size = 1;
    while (size < 9 && value >> 7 * size) size++;
    return store_bytes(to, size == 9 ? value << 8 : (2 * value + 1) << (size - 1), size, false);
}

static const uint8_t *parse_escaped(const Number *type, const uint8_t *at, const uint8_t *end,
                                    wide *value) {
    if (!(at = parse_number(type->stored, at, end, false, 0, value)) || *value < type->escape)
        return at;
    for (const struct Escape *escape = type->escapes; escape->type; escape++)
        if (escape->number == *value) return parse_number(escape->type, at, end, false, 0, value);
    return NULL;
}

static int spell_escaped(const Number *type, wide value, uint8_t *to, wide *word) {
    if (value < type->escape) return spell_number(type->stored, value, to, word);
    for (const struct Escape *escape = type->escapes; escape->type; escape++)
        if (fits(escape->type, value)) {
            int size = spell_number(type->stored, escape->number, to, word);
            return size < 0 ? -1 : size + spell_number(escape->type, value, to + size, word);
        }
    return -1;
}

const uint8_t *parse_number(const Number *type, const uint8_t *at, const uint8_t *end,
                            bool may_be_overlong, wide word, wide *value) {
    const uint8_t *start = at;
    switch (type->encoding) {
    case FIXED:
        if (end - at < type->size) return NULL;
        *value = lowest(type, load_bytes(at, type->size, type->is_big));
        return at + type->size;
    case BIT_FIELD: return *value = lowest(type, word >> type->shift), at;
    case MAPPED:
        if (!(at = parse_number(type->stored, at, end, may_be_overlong, word, value))) return NULL;
        *value = ((type->is_zigzag ? unzigzag(*value) : *value) - type->plus) * type->unit;
        return fits(type, *value) ? at : NULL;
    case PREFIX: at = parse_prefixed(at, end, value); break;
    case ESCAPED: at = parse_escaped(type, at, end, value); break;
    case VARU:
    case VARI:
    case ZIGZAG:
    case VLQ: at = parse_groups(type, at, end, value); break;
    }
    if (!at || !fits(type, *value)) return NULL;
    if (may_be_overlong || at - start == 1) return at;
    uint8_t shortest[LONGEST_NUMBER];
    return spell_number(type, *value, shortest, &word) == at - start ? at : NULL;
}

int spell_number(const Number *type, wide value, uint8_t *to, wide *word) {
    if (!fits(type, value)) return -1;
    switch (type->encoding) {
    case FIXED: return store_bytes(to, value, type->size, type->is_big);
    case BIT_FIELD:
        *word |= (value & ~(unsigned_wide)0 >> (128 - type->bits)) << type->shift;
        return 0;
    case MAPPED:
        if (type->unit != 1 && value % type->unit) return -1;
        value = (type->unit == 1 ? value : value / type->unit) + type->plus;
        return spell_number(type->stored, type->is_zigzag ? zigzag(value) : value, to, word);
    case PREFIX: return spell_prefixed(value, to);
    case ESCAPED: return spell_escaped(type, value, to, word);
    default: return spell_groups(type, value, to);
    }
}

PyObject *make_wide(const Number *type, wide value) {
    if (value == (uint64_t)value) return PyLong_FromUnsignedLongLong(value);
    PyObject *high = type->is_signed ? PyLong_FromLongLong(value >> 64)
                                     : PyLong_FromUnsignedLongLong(value >> 64);
    PyObject *low = PyLong_FromUnsignedLongLong(value);
    PyObject *shifted = high && low ? PyNumber_Lshift(high, small_integers[64]) : NULL;
    PyObject *whole = shifted ? PyNumber_Or(shifted, low) : NULL;
    Py_XDECREF(high);
    Py_XDECREF(low);
    Py_XDECREF(shifted);
    return whole;
}

bool unbox_wide(const Number *type, PyObject *object, wide *value) {
    PyObject *high = PyNumber_Rshift(object, small_integers[64]);
    if (!high) return false;
    uint64_t upper =
        type->is_signed ? (uint64_t)PyLong_AsLongLong(high) : PyLong_AsUnsignedLongLong(high);
    Py_DECREF(high);
    if (PyErr_Occurred()) return false;
    *value = (unsigned_wide)upper << 64 | PyLong_AsUnsignedLongLongMask(object);
    return true;
}

/* zlib's CRC-32, eight bytes at a time. Its own function would let other threads run. */
static uint32_t crc_tables[8][256];

void prepare_crc(void) {
    for (int byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int table = 0; table < 8; table++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320u;
            crc_tables[table][byte] = crc;
        }
    }
}

uint32_t crc32_of(uint32_t crc, const uint8_t *at, size_t size) {
    for (crc = ~crc; size >= 8; size -= 8, at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word ^= crc;
        crc = 0;
        for (int i = 0; i < 8; i++) crc ^= crc_tables[7 - i][word >> 8 * i & 0xFF];
    }
    while (size--) crc = crc >> 8 ^ crc_tables[0][(crc ^ *at++) & 0xFF];
    return ~crc;
}

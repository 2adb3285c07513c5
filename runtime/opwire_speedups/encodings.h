/* Numbers of the packed wire that are not little-endian words: big-endian ones, and varints.
 *
 * A number's `bits` are its two's complement, within the `mask` of its type.
 */
#pragma once

#include "layout.h"

#define LONGEST_NUMBER 16 /* bytes */

INLINE uint64_t swapped(uint64_t bits, int size) {
    return __builtin_bswap64(bits) >> (64 - 8 * size);
}

INLINE int64_t sign_extended(uint64_t bits, int width) {
    return (int64_t)(bits << (64 - width)) >> (64 - width);
}

INLINE const uint8_t *parse_varint(const Type *type, const uint8_t *at, const uint8_t *end,
                                   bool may_be_overlong, uint64_t *bits) {
    bool is_signed = type->encoding == VARI;
    int width = 8 * type->size, shift = 0;
    unsigned __int128 sum = 0, one = 1;
    uint8_t byte = 0, before;
    do {
        if (unlikely(at == end || shift >= width)) return NULL;
        before = byte;
        byte = *at++;
        sum |= (unsigned __int128)(byte & 0x7F) << shift;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && byte & 0x40) sum -= one << shift;
    if (shift > 7) {
        uint8_t needless = is_signed && before & 0x40 ? 0x7F : 0;
        if (byte == needless && !may_be_overlong) return NULL;
        if ((is_signed ? sum + (one << (width - 1)) : sum) >> width) return NULL;
    }
    *bits = type->mask & (type->encoding == ZIGZAG ? sum >> 1 ^ -(sum & 1) : sum);
    return at;
}

/* Returns where the number ends, or NULL. */
INLINE const uint8_t *parse_number(const Type *type, const uint8_t *at, const uint8_t *end,
                                   bool may_be_overlong, uint64_t *bits) {
    if (type->encoding >= VARU) return parse_varint(type, at, end, may_be_overlong, bits);
    int spare = type->encoding == BIG ? 0 : 8;
    if (end - at < type->size + spare) return NULL;
    uint64_t upper = 0;
    *bits = 0;
    memcpy(bits, type->encoding == WIDE_BIG ? at + 8 : at, type->size);
    memcpy(&upper, type->encoding == WIDE_BIG ? at : at + type->size, spare);
    if (type->encoding != WIDE_LITTLE) *bits = swapped(*bits, type->size);
    return upper ? NULL : at + type->size + spare;
}

INLINE int spell_varint(const Type *type, uint64_t bits, char *to) {
    __int128 number = bits, least = 0;
    if (type->encoding != VARU) number = sign_extended(bits, 8 * type->size);
    if (type->encoding == ZIGZAG) number = number < 0 ? ~(2 * number) : 2 * number;
    if (type->encoding == VARI) least = -64;
    int size = 0;
    for (; number < least || number >= least + 128; number >>= 7) to[size++] = number | 0x80;
    to[size] = number & 0x7F;
    return size + 1;
}

/* Returns its size. There is room for LONGEST_NUMBER bytes at `to`. */
INLINE int spell_number(const Type *type, uint64_t bits, char *to) {
    if (type->encoding >= VARU) return spell_varint(type, bits, to);
    if (type->encoding == BIG || type->encoding == WIDE_BIG) bits = swapped(bits, type->size);
    memset(to, 0, LONGEST_NUMBER);
    memcpy(type->encoding == WIDE_BIG ? to + 8 : to, &bits, 8);
    return type->encoding <= BIG ? type->size : 16;
}

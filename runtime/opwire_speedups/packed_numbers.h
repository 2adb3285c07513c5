/* The integers of the packed wire, in every encoding. A float is the integer of its bits. */
#pragma once

#include "objects.h"

/* Any integer. A u128 above this type's range wraps round, and so is no length or variable. */
typedef __int128 wide;

#define LONGEST_NUMBER 32 /* bytes */

typedef enum { FIXED, VARU, VARI, ZIGZAG, VLQ, PREFIX, ESCAPED, MAPPED, BIT_FIELD } Encoding;

typedef struct Number Number;
struct Number {
    uint64_t mask; /* ones in its bytes, if it is a little-endian word; or else 0 */
    uint8_t size;  /* the bytes that it always takes, or else 0 */
    uint8_t spare; /* of such a word: the bits to which its sign extends */
    uint8_t small; /* of a varint: a byte below this is a whole number, and its own value */
    uint8_t bits;  /* of the value */
    uint8_t stop;  /* of a varint: the top bit of its last byte, as 0 or 0x80 */
    uint8_t shift; /* BIT_FIELD */
    bool is_signed, is_big, is_zigzag;
    Encoding encoding;
    wide least, most;
    const Number *stored; /* MAPPED; ESCAPED: the first */
    int64_t unit, plus;   /* MAPPED */
    /* ESCAPED: the narrowest first, up to one without a type. No plain number reaches `escape`. */
    const struct Escape {
        uint64_t number;
        const Number *type;
    } *escapes;
    uint64_t escape;
};

/* Returns where the number ends, or NULL. A bit field comes from `word`. */
const uint8_t *parse_number(const Number *type, const uint8_t *at, const uint8_t *end,
                            bool may_be_overlong, wide word, wide *value);

/* Returns its size, or -1 if it does not fit. A bit field goes into `word`.
 * There is room for LONGEST_NUMBER bytes at `to`. */
int spell_number(const Number *type, wide value, uint8_t *to, wide *word);

PyObject *make_wide(const Number *type, wide value);
bool unbox_wide(const Number *type, PyObject *object, wide *value);

void prepare_crc(void);
uint32_t crc32_of(uint32_t crc, const uint8_t *at, size_t size);

INLINE bool is_wrapped(const Number *type, wide value) { return value < 0 && !type->is_signed; }

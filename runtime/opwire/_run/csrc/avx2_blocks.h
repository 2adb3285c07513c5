/* The integer products of one quantized block, which is two vectors wide. */
#pragma once

#include "avx2_tokens.h"
#include "integer_products.h"

/* Left alone, the compiler reorders a long integer sum until it runs out of registers. */
#define PIN(vector) __asm__("" : "+x"(vector))

INLINE __m256i load_bytes(const uint8_t *at) { return _mm256_load_si256((const void *)at); }

INLINE __m256i repeat_word(const void *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return _mm256_set1_epi32(word);
}

/* A wide line is its even and then its odd columns, as signed 16-bit values. */
INLINE size_t unpacked_lines(Layout layout) { return TRAITS[layout].is_wide ? 2 * LINES : LINES; }

/* One side of a line: 8 rows by 4 columns. */
INLINE __m256i line_vector(Shape shape, const uint8_t *block, size_t line, size_t side) {
    if (!shape.unpacked) return (__m256i)packed_line(shape.layout, block, line, side);
    return load_bytes(block + codes_offset(shape) + line * LINE_BYTES + 32 * side);
}

INLINE __m256i even_columns(__m256i line) { return line & _mm256_set1_epi16(255); }
INLINE __m256i odd_columns(__m256i line) { return _mm256_srli_epi16(line, 8); }

INLINE __m256i add_products(__m256i sum, __m256i a, __m256i b) {
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
    PIN(sum);
    return sum;
}

typedef __m256i Dots[VECS]; /* a token's integer product with each row of a block */

/* A packed wide block by `count` tokens. */
INLINE void dot_wide(Layout layout, const uint8_t *block, size_t count, const uint8_t *tokens,
                     size_t apart, Dots *dots) {
    UNROLL for (size_t t = 0; t < count; t++) {
        int32_t start = ((const Int16Block *)(tokens + t * apart))->start;
        dots[t][0] = dots[t][1] = _mm256_set1_epi32(start / (128 / TRAITS[layout].zero));
    }
    UNROLL for (size_t line = 0; line < LINES; line++) {
        __m256i even[VECS], odd[VECS];
        UNROLL for (size_t side = 0; side < VECS; side++) {
            __m256i weights = line_vector((Shape){layout, false}, block, line, side);
            PIN(weights);
            even[side] = even_columns(weights), odd[side] = odd_columns(weights);
        }
        UNROLL for (size_t t = 0; t < count; t++) {
            const Int16Block *token = (const void *)(tokens + t * apart);
            __m256i x = repeat_word(token->codes[2 * line]);
            UNROLL for (size_t side = 0; side < VECS; side++)
                dots[t][side] = add_products(dots[t][side], even[side], x);
            x = repeat_word(token->codes[2 * line + 1]);
            UNROLL for (size_t side = 0; side < VECS; side++)
                dots[t][side] = add_products(dots[t][side], odd[side], x);
        }
    }
}

/* An unpacked wide block by TILE tokens. */
INLINE void dot_wide_tile(const uint8_t *block, const uint8_t *tokens, size_t apart, Dots *dots) {
    const __m256i *pairs = (const void *)(block + codes_offset((Shape){LAYOUT_Q8, true}));
    UNROLL for (size_t pair = 0; pair < 2 * LINES; pair++, pairs += VECS) {
        __m256i weights[VECS] = {pairs[0], pairs[1]};
        PIN(weights[0]);
        PIN(weights[1]);
        UNROLL for (size_t t = 0; t < TILE; t++) {
            __m256i x = repeat_word(((const Int16Block *)(tokens + t * apart))->codes[pair]);
            UNROLL for (size_t side = 0; side < VECS; side++)
                dots[t][side] = pair ? add_products(dots[t][side], weights[side], x)
                                     : _mm256_madd_epi16(weights[side], x);
        }
    }
}

/* The columns of a narrower block that share a scale, by `count` tokens. */
INLINE void dot_narrow(Shape shape, const uint8_t *block, size_t half, size_t count,
                       const uint8_t *tokens, size_t apart, Dots *dots) {
    Traits traits = TRAITS[shape.layout];
    size_t lines = LINES / (size_t)traits.halves;
    UNROLL for (size_t t = 0; t < count; t++) {
        const Int8Block *token = (const void *)(tokens + t * apart);
        dots[t][0] = dots[t][1] = repeat_word(token->start[(size_t)traits.bits - 4 + half]);
    }
    UNROLL for (size_t i = 0; i < lines; i++) {
        size_t line = half * lines + i;
        __m256i weights[VECS];
        UNROLL for (size_t side = 0; side < VECS; side++) {
            weights[side] = line_vector(shape, block, line, side);
            PIN(weights[side]);
        }
        UNROLL for (size_t t = 0; t < count; t++) {
            __m256i x = repeat_word(((const Int8Block *)(tokens + t * apart))->codes + 4 * line);
            UNROLL for (size_t side = 0; side < VECS; side++) {
                dots[t][side] =
                    _mm256_add_epi16(dots[t][side], _mm256_maddubs_epi16(weights[side], x));
                PIN(dots[t][side]);
            }
        }
    }
    UNROLL for (size_t t = 0; t < count; t++) UNROLL
        for (size_t side = 0; side < VECS; side++)
            dots[t][side] = _mm256_madd_epi16(dots[t][side], _mm256_set1_epi16(1));
}

INLINE void add_block(Shape shape, const uint8_t *block, size_t count, const uint8_t *tokens,
                      size_t apart, Vec sums[][VECS]) {
    Traits traits = TRAITS[shape.layout];
    bool wide = traits.is_wide;
    UNROLL for (size_t half = 0; half < (size_t)traits.halves; half++) {
        Dots dots[TILE];
        if (!wide)
            dot_narrow(shape, block, half, count, tokens, apart, dots);
        else if (shape.unpacked)
            dot_wide_tile(block, tokens, apart, dots);
        else
            dot_wide(shape.layout, block, count, tokens, apart, dots);

        UNROLL for (size_t t = 0; t < count; t++) {
            const void *token = tokens + t * apart;
            float scale =
                wide ? ((const Int16Block *)token)->scale : ((const Int8Block *)token)->scale;
            UNROLL for (size_t side = 0; side < VECS; side++) {
                Vec scales = header_vector(shape, block, half, side) * scale;
                sums[t][side] += _mm256_cvtepi32_ps(dots[t][side]) * scales;
                if (traits.has_offset)
                    sums[t][side] +=
                        header_vector(shape, block, 1, side) * ((const Int8Block *)token)->sum;
            }
        }
    }
}

INLINE void unpack_codes(Layout layout, const uint8_t *block, uint8_t *lines) {
    Shape packed = {layout, false};
    __m256i *out = (void *)lines;
    __m256i zero = _mm256_set1_epi16((short)TRAITS[layout].zero);
    UNROLL for (size_t line = 0; line < LINES; line++) {
        UNROLL for (size_t side = 0; side < VECS; side++) {
            __m256i codes = line_vector(packed, block, line, side);
            if (TRAITS[layout].is_wide) {
                out[2 * line * VECS + side] = _mm256_sub_epi16(even_columns(codes), zero);
                out[(2 * line + 1) * VECS + side] = _mm256_sub_epi16(odd_columns(codes), zero);
            } else {
                out[line * VECS + side] = codes;
            }
        }
    }
}

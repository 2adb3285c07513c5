/* Tokens as the integer products take them: each block of 32 with a scale of its own. */
#pragma once

#include <immintrin.h>
#include <math.h>

#include "kernels.h"

/* For wide layouts. The products of 8-bit weights need 16-bit lanes anyway. */
typedef struct {
    int16_t codes[2 * LINES][2]; /* of each line: columns 0 and 2, then 1 and 3 */
    int32_t start;               /* -128 times the sum of the codes */
    float scale;
} Int16Block;

/* For narrower weights. A row's products are added up in two 16-bit lanes, of columns
 * 0-1 and 2-3 of every line. Each lane starts from minus the layout's zero times its share
 * of `codes`: the sum may wrap on the way, but where it ends, at most 16 * 16 * 127 or
 * 8 * 32 * 127, it fits. With VNNI the two lanes are one of 32 bits, as is each start. */
typedef struct {
    int8_t codes[BLOCK];
    int16_t start[4][2]; /* for 4 bits, 5 bits, and each half at 6 bits */
    float scale, sum;
} Int8Block;

/* Round a block to integers of at most `limit` in size, and return their scale. */
INLINE float round_block(const float *values, float limit, __m256i out[4]) {
    /* Compared as integers, NaN is the largest, and so reaches the results. */
    __m256i top = _mm256_setzero_si256(), magnitude = _mm256_set1_epi32(0x7fffffff);
    UNROLL for (int i = 0; i < 4; i++) {
        __m256i bits = _mm256_castps_si256(_mm256_loadu_ps(values + 8 * i));
        top = _mm256_max_epi32(top, _mm256_and_si256(bits, magnitude));
    }
    __m128i most = _mm_max_epi32(_mm256_castsi256_si128(top), _mm256_extracti128_si256(top, 1));
    most = _mm_max_epi32(most, _mm_shuffle_epi32(most, 0x4e));
    most = _mm_max_epi32(most, _mm_shuffle_epi32(most, 0xb1));
    float largest = _mm_cvtss_f32(_mm_castsi128_ps(most));

    __m256 inverse = _mm256_set1_ps(largest > 1e-30f ? limit / largest : 0);
    UNROLL for (int i = 0; i < 4; i++)
        out[i] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(values + 8 * i), inverse));
    return isinf(largest) ? NAN : largest * (1 / limit); /* no codes can stand for infinity */
}

INLINE int32_t sum_words(__m256i words) {
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
}

static void prepare_int16(const float *token, size_t width, uint8_t *prepared) {
    Int16Block *block = (Int16Block *)prepared;
    for (size_t at = 0; at < width; at += BLOCK, block++) {
        __m256i wide[4], start = _mm256_setzero_si256();
        block->scale = round_block(token + at, INT16_MAX, wide);
        UNROLL for (int i = 0; i < 4; i += 2) {
            __m256i codes = _mm256_packs_epi32(_mm256_shuffle_epi32(wide[i], 0xd8),
                                               _mm256_shuffle_epi32(wide[i + 1], 0xd8));
            _mm256_storeu_si256((void *)block->codes[4 * i], _mm256_permute4x64_epi64(codes, 0xd8));
            start = _mm256_add_epi32(start, _mm256_madd_epi16(codes, _mm256_set1_epi16(-128)));
        }
        block->start = sum_words(start);
    }
}

static void prepare_int8(const float *token, size_t width, uint8_t *prepared) {
    Int8Block *block = (Int8Block *)prepared;
    for (size_t at = 0; at < width; at += BLOCK, block++) {
        __m256i wide[4];
        float scale = round_block(token + at, 127, wide);
        __m256i codes =
            _mm256_permutevar8x32_epi32(_mm256_packs_epi16(_mm256_packs_epi32(wide[0], wide[1]),
                                                           _mm256_packs_epi32(wide[2], wide[3])),
                                        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        _mm256_storeu_si256((void *)block->codes, codes);

        /* Each half ends up with the sums of its two lanes, in every 32 bits. */
        __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), codes);
        sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
        sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xb1));
        __m128i first = _mm256_castsi256_si128(sums), second = _mm256_extracti128_si256(sums, 1);
        __m128i whole = _mm_add_epi16(first, second);
        __m128i shares = _mm_unpacklo_epi64(whole, _mm_unpacklo_epi32(first, second));
        __m128i zeros = _mm_setr_epi16(-8, -8, -16, -16, -32, -32, -32, -32);
        _mm_storeu_si128((void *)block->start, LANES == 16 ? _mm_madd_epi16(shares, zeros)
                                                           : _mm_mullo_epi16(shares, zeros));

        int sum = _mm_cvtsi128_si32(_mm_madd_epi16(whole, _mm_set1_epi16(1)));
        block->scale = scale;
        block->sum = scale * (float)sum;
    }
}

/* The AVX-512 instructions that the kernels use, in the compiler's generic vectors, after their
 * descriptions in Intel's manual. Like the instructions, the masked ones touch no other memory. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define LANEWISE(type, count, value)                                                               \
    ({                                                                                             \
        type lanes;                                                                                \
        for (int lane = 0; lane < (count); lane++) lanes[lane] = (value);                          \
        lanes;                                                                                     \
    })

typedef uint32_t Words512 __attribute__((vector_size(64)));
typedef uint8_t Unsigned512 __attribute__((vector_size(64)));
typedef int8_t Signed512 __attribute__((vector_size(64)));

/* The script spells each `_mm512_NAME` as `stand_in_NAME`, and `_mm_maskNAME` likewise. */
#define stand_in_cvtepi16_epi32(x) ((__m512i) __builtin_convertvector((__v16hi)(x), __v16si))
#define stand_in_cvtepu16_epi32(x) ((__m512i) __builtin_convertvector((__v16hu)(x), __v16si))
#define stand_in_cvtepu8_epi32(x) ((__m512i) __builtin_convertvector((__v16qu)(x), __v16si))
#define stand_in_cvtepi32_epi8(x) ((__m128i) __builtin_convertvector((__v16si)(x), __v16qu))
#define stand_in_cvtepi32_ps(x) __builtin_convertvector((__v16si)(x), __m512)
#define stand_in_slli_epi32(x, bits) ((__m512i)((Words512)(x) << (bits)))
#define stand_in_castps512_ps256(x) stand_in_extractf32x8_ps(x, 0)

static __m512 stand_in_cvtph_ps(__m256i x) {
    return LANEWISE(__m512, 16, _cvtsh_ss(((__v16hu)x)[lane]));
}

static __m256 stand_in_extractf32x8_ps(__m512 x, int half) {
    return LANEWISE(__m256, 8, x[8 * half + lane]);
}

static __m512 stand_in_max_ps(__m512 a, __m512 b) {
    return LANEWISE(__m512, 16, a[lane] > b[lane] ? a[lane] : b[lane]);
}

static __m512 stand_in_min_ps(__m512 a, __m512 b) {
    return LANEWISE(__m512, 16, a[lane] < b[lane] ? a[lane] : b[lane]);
}

static float stand_in_reduce_add_ps(__m512 x) {
    for (int half = 8; half; half /= 2)
        for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
    return x[0];
}

static float stand_in_reduce_max_ps(__m512 x) {
    for (int half = 8; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            x[lane] = x[lane + half] > x[lane] ? x[lane + half] : x[lane];
    return x[0];
}

static __m512 stand_in_shuffle_ps(__m512 a, __m512 b, int picks) {
    return LANEWISE(__m512, 16, (lane & 2 ? b : a)[(lane & 12) + (picks >> lane % 4 * 2 & 3)]);
}

static __m512 stand_in_unpacklo_ps(__m512 a, __m512 b) {
    return LANEWISE(__m512, 16, (lane & 1 ? b : a)[(lane & 12) + lane % 4 / 2]);
}

static __m512 stand_in_unpackhi_ps(__m512 a, __m512 b) {
    return LANEWISE(__m512, 16, (lane & 1 ? b : a)[(lane & 12) + lane % 4 / 2 + 2]);
}

static __m512 stand_in_maskz_loadu_ps(__mmask16 mask, const float *at) {
    return LANEWISE(__m512, 16, mask >> lane & 1 ? at[lane] : 0);
}

static __m128i stand_in_maskz_loadu_epi8(__mmask16 mask, const void *at) {
    return (__m128i)LANEWISE(__v16qu, 16, mask >> lane & 1 ? ((const uint8_t *)at)[lane] : 0);
}

static void stand_in_mask_storeu_ps(float *at, __mmask16 mask, __m512 x) {
    for (int lane = 0; lane < 16; lane++)
        if (mask >> lane & 1) at[lane] = x[lane];
}

static void stand_in_mask_storeu_epi8(void *at, __mmask16 mask, __m128i x) {
    for (int lane = 0; lane < 16; lane++)
        if (mask >> lane & 1) ((uint8_t *)at)[lane] = ((__v16qu)x)[lane];
}

static Words512 stand_in_vpdpbusd(Words512 sums, Words512 a, Words512 b) {
    for (int i = 0; i < 64; i++) sums[i / 4] += (uint32_t)(((Unsigned512)a)[i] * ((Signed512)b)[i]);
    return sums;
}

static Words512 stand_in_vpdpwssd(Words512 sums, Words512 a, Words512 b) {
    for (int i = 0; i < 32; i++) sums[i / 2] += (uint32_t)(((__v32hi)a)[i] * ((__v32hi)b)[i]);
    return sums;
}

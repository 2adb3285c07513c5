/* What both files of AVX-512 kernels share. A strip is one vector wide. */
#pragma once

#define LANES 16
#include "generic_vectors.h"

static inline void sum_four(const Vec vectors[4], float *sums) {
    Vec pairs[2];
    UNROLL for (int i = 0; i < 2; i++)
        pairs[i] = _mm512_unpacklo_ps(vectors[2 * i], vectors[2 * i + 1]) +
                   _mm512_unpackhi_ps(vectors[2 * i], vectors[2 * i + 1]);
    Vec fours =
        _mm512_shuffle_ps(pairs[0], pairs[1], 0x44) + _mm512_shuffle_ps(pairs[0], pairs[1], 0xee);
    __m256 half = _mm512_castps512_ps256(fours) + _mm512_extractf32x8_ps(fours, 1);
    _mm_storeu_ps(sums, _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1));
}

/* The kernels for x86 with AVX2, FMA and F16C. A strip is two vectors wide. */
#define LANES 8
#define NARROW_DOTS 1
#include "avx2_blocks.h"
#include "generic_attention.h"
#include "generic_layers.h"
#include "generic_quantized.h"

INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F32) return _mm256_castsi256_ps(load_bytes(values + 32 * index));
    __m128i halves = _mm_loadu_si128((const void *)(values + 16 * index));
    if (layout == LAYOUT_F16) return _mm256_cvtph_ps(halves);
    if (layout == LAYOUT_I16) return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(halves));
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

static inline void sum_four(const Vec vectors[4], float *sums) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(vectors[0], vectors[1]),
                                   _mm256_hadd_ps(vectors[2], vectors[3]));
    _mm_storeu_ps(sums, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

INLINE Bits add_dots(Bits sums, Bits weights, Bits x) {
    return (Bits)add_products((__m256i)sums, (__m256i)weights, (__m256i)x);
}

/* Two products fit in 16 bits. The ones stay in memory, since no register is left for them. */
INLINE Bits add_narrow_dots(Bits sums, Bits weights, Bits x) {
    static const Pairs ONES = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    __m256i pairs = _mm256_maddubs_epi16((__m256i)x, (__m256i)weights);
    __asm__("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "+x"(pairs) : "m"(ONES));
    return sums;
}

static const LayerKernels LAYERS = LAYER_KERNELS;
const Kernels KERNELS_AVX2 = {
    .name = "avx2", INTEGER_PRODUCTS, GENERIC_KERNELS, QUANTIZED_KERNELS, .layers = &LAYERS};

#ifdef WITH_AVX512
extern const LayerKernels LAYERS_AVX512;
const Kernels KERNELS_AVX512 = {.name = "avx512",
                                INTEGER_PRODUCTS,
                                GENERIC_KERNELS,
                                QUANTIZED_KERNELS,
                                .layers = &LAYERS_AVX512};
#endif

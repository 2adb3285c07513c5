/* The kernels for x86 with AVX-512 and VNNI, one instruction of which multiplies a whole line
 * by four columns of a token. The float32 layers are those of kernels_avx512.c. */
#define BYTE_DOTS 0
#include "avx512_vectors.h"

#include "avx2_tokens.h"
#include "generic_attention.h"
#include "generic_quantized.h"
#include "integer_products.h"

INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F32) return load((const float *)values + LANES * index);
    __m256i halves = _mm256_loadu_si256((const void *)(values + 32 * index));
    if (layout == LAYOUT_F16) return _mm512_cvtph_ps(halves);
    if (layout == LAYOUT_I16) return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(halves));
    return (Vec)_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16);
}

/* Around the intrinsics for these two, GCC copies every sum from register to register. */
INLINE Bits add_byte_dots(Bits sums, Bits unsigned_bytes, Bits signed_bytes) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
}

INLINE Bits add_pair_dots(Bits sums, Bits a, Bits b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

INLINE Bits add_dots(Bits sums, Bits weights, Bits x) { return add_byte_dots(sums, x, weights); }

INLINE Bits repeat_word(const void *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return (Bits){0} + word;
}

/* A wide line is its even and then its odd columns, as signed 16-bit values. */
INLINE size_t unpacked_lines(Layout layout) { return TRAITS[layout].is_wide ? 2 * LINES : LINES; }

/* One of those lines. Until it is unpacked, a wide one still has the layout's zero in it. */
INLINE Bits line_vector(Shape shape, const uint8_t *block, size_t line) {
    if (shape.unpacked)
        return (Bits)load((const float *)(block + codes_offset(shape)) + line * LANES);
    if (!TRAITS[shape.layout].is_wide) return packed_line(shape.layout, block, line, 0);
    return packed_line(shape.layout, block, line / 2, 0) >> line % 2 * 8 & 0x00ff00ff;
}

INLINE void unpack_codes(Layout layout, const uint8_t *block, uint8_t *lines) {
    int16_t zero = TRAITS[layout].is_wide ? (int16_t)TRAITS[layout].zero : 0;
    UNROLL for (size_t line = 0; line < unpacked_lines(layout); line++)
        ((Pairs *)lines)[line] = (Pairs)line_vector((Shape){layout, false}, block, line) - zero;
}

/* What a token's products start from, which takes the layout's zero out of them. */
INLINE Bits first_dots(Shape shape, const void *token, size_t half) {
    Traits traits = TRAITS[shape.layout];
    if (!traits.is_wide)
        return repeat_word(((const Int8Block *)token)->start[(size_t)traits.bits - 4 + half]);
    int32_t start = shape.unpacked ? 0 : ((const Int16Block *)token)->start / (128 / traits.zero);
    return (Bits){0} + (uint32_t)start;
}

INLINE void add_block(Shape shape, const uint8_t *block, size_t count, const uint8_t *tokens,
                      size_t apart, Vec sums[][VECS]) {
    Traits traits = TRAITS[shape.layout];
    size_t each = unpacked_lines(shape.layout) / (size_t)traits.halves;
    UNROLL for (size_t half = 0; half < (size_t)traits.halves; half++) {
        Bits dots[TILE_TOKENS];
        UNROLL for (size_t t = 0; t < count; t++)
            dots[t] = first_dots(shape, tokens + t * apart, half);
        UNROLL for (size_t line = half * each; line < (half + 1) * each; line++) {
            Bits weights = line_vector(shape, block, line);
            UNROLL for (size_t t = 0; t < count; t++) {
                Bits x = repeat_word(tokens + t * apart + 4 * line); /* codes come first */
                dots[t] = traits.is_wide ? add_pair_dots(dots[t], weights, x)
                                         : add_byte_dots(dots[t], weights, x);
            }
        }
        UNROLL for (size_t t = 0; t < count; t++) {
            const Int16Block *wide = (const void *)(tokens + t * apart);
            const Int8Block *narrow = (const void *)wide;
            Vec scales = header_vector(shape, block, half, 0) *
                         (traits.is_wide ? wide->scale : narrow->scale);
            sums[t][0] += __builtin_convertvector((Mask)dots[t], Vec) * scales;
            if (traits.has_offset) sums[t][0] += header_vector(shape, block, 1, 0) * narrow->sum;
        }
    }
}

extern const LayerKernels LAYERS_AVX512;
const Kernels KERNELS_AVX512_VNNI = {.name = "avx512_vnni",
                                     INTEGER_PRODUCTS,
                                     GENERIC_KERNELS,
                                     QUANTIZED_KERNELS,
                                     .layers = &LAYERS_AVX512};

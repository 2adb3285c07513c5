/* What both sets of ARM kernels share. A strip is four vectors wide. */
#pragma once

#define LANES 4
#include "neon_tokens.h"

#include "generic_attention.h"
#include "generic_quantized.h"
#include "integer_products.h"

/* Four rows' products with a token, over some lines. The including file defines these. */
INLINE int32x4_t dot_narrow(const int8x16_t *lines, size_t count, const int8_t *codes);
INLINE int32x4_t dot_wide(const int8x16_t lines[LINES], const Int16Block *token);

INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F32) return load((const float *)values + LANES * index);
    uint8x8_t halves = vld1_u8(values + 2 * LANES * index);
    if (layout == LAYOUT_F16) return (Vec)vcvt_f32_f16(vreinterpret_f16_u8(halves));
    if (layout == LAYOUT_I16) return (Vec)vcvtq_f32_s32(vmovl_s16(vreinterpret_s16_u8(halves)));
    return (Vec)vshll_n_u16(vreinterpret_u16_u8(halves), 16);
}

static inline void sum_four(const Vec vectors[4], float *sums) {
    vst1q_f32(sums,
              vpaddq_f32(vpaddq_f32(vectors[0], vectors[1]), vpaddq_f32(vectors[2], vectors[3])));
}

/* One side of a line, 4 rows by 4 columns, less the layout's zero. */
INLINE int8x16_t line_vector(Shape shape, const uint8_t *block, size_t line, size_t side) {
    if (shape.unpacked)
        return ((const int8x16_t *)(block + codes_offset(shape)))[line * VECS + side];
    uint8x16_t codes = (uint8x16_t)packed_line(shape.layout, block, line, side);
    return vreinterpretq_s8_u8(codes - (uint8_t)TRAITS[shape.layout].zero);
}

INLINE size_t unpacked_lines(Layout layout) { return LINES; }

INLINE void unpack_codes(Layout layout, const uint8_t *block, uint8_t *lines) {
    UNROLL for (size_t line = 0; line < LINES; line++) UNROLL
        for (size_t side = 0; side < VECS; side++)
            ((int8x16_t *)lines)[line * VECS + side] =
                line_vector((Shape){layout, false}, block, line, side);
}

/* A side's lines stay in registers while the tokens pass. */
INLINE void add_block(Shape shape, const uint8_t *block, size_t count, const uint8_t *tokens,
                      size_t apart, Vec sums[][VECS]) {
    Traits traits = TRAITS[shape.layout];
    size_t each = LINES / (size_t)traits.halves;
    UNROLL for (size_t side = 0; side < VECS; side++) {
        /* Left alone, the compiler holds several tokens across the sides, and spills. */
        if (count > 1) __asm__ volatile("" : "+r"(tokens));
        UNROLL for (size_t half = 0; half < (size_t)traits.halves; half++) {
            int8x16_t lines[LINES];
            UNROLL for (size_t i = 0; i < each; i++)
                lines[i] = line_vector(shape, block, half * each + i, side);
            Vec scales = header_vector(shape, block, half, side);
            UNROLL for (size_t t = 0; t < count; t++) {
                const Int16Block *wide = (const void *)(tokens + t * apart);
                const Int8Block *narrow = (const void *)wide;
                int32x4_t dots = traits.is_wide
                                     ? dot_wide(lines, wide)
                                     : dot_narrow(lines, each, narrow->codes + 4 * half * each);
                float scale = traits.is_wide ? wide->scale : narrow->scale;
                sums[t][side] += (Vec)vcvtq_f32_s32(dots) * (scales * scale);
                if (traits.has_offset)
                    sums[t][side] += header_vector(shape, block, 1, side) * narrow->sum;
            }
        }
    }
}

/* The kernels for any 64-bit ARM processor, whose products widen as they multiply. */
#include "neon_blocks.h"

#include "generic_layers.h"

/* One line's four bytes of a token, for every row. */
INLINE int32x4_t repeat_word(const int8_t *codes, size_t line) {
    int32_t word;
    memcpy(&word, codes + 4 * line, sizeof word);
    return vdupq_n_s32(word);
}

/* Each row and column has a 16-bit sum, of at most 8 * 16 * 127 or 4 * 32 * 127. */
INLINE int32x4_t dot_narrow(const int8x16_t *lines, size_t count, const int8_t *codes) {
    int16x8_t low = {0}, high = {0};
    UNROLL for (size_t i = 0; i < count; i++) {
        int8x16_t x = vreinterpretq_s8_s32(repeat_word(codes, i));
        low = vmlal_s8(low, vget_low_s8(lines[i]), vget_low_s8(x));
        high = vmlal_high_s8(high, lines[i], x);
    }
    return vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
}

/* The even columns, and the odd ones. */
INLINE void split_codes(int16x8_t first, int16x8_t second, int8x16_t parts[2]) {
    parts[0] = vreinterpretq_s8_s16(vuzp1q_s16(first, second));
    parts[1] = vreinterpretq_s8_s16(vuzp2q_s16(first, second));
}

INLINE int32x4_t dot_wide(const int8x16_t lines[LINES], const Int16Block *token) {
    int32x4_t low = {0}, high = {0};
    UNROLL for (size_t i = 0; i < LINES; i++) {
        int16x8_t pairs = vreinterpretq_s16_s8(lines[i]);
        UNROLL for (size_t odd = 0; odd < 2; odd++) {
            int16x8_t weights = vshrq_n_s16(odd ? pairs : vshlq_n_s16(pairs, 8), 8);
            int16x8_t x = vreinterpretq_s16_s32(repeat_word(token->parts[odd], i));
            low = vmlal_s16(low, vget_low_s16(weights), vget_low_s16(x));
            high = vmlal_high_s16(high, weights, x);
        }
    }
    return vpaddq_s32(low, high);
}

/* The product of an unsigned and a signed byte fits 16 bits. */
INLINE Bits add_dots(Bits sums, Bits weights, Bits x) {
    return (Bits)vpadalq_s16((int32x4_t)sums, vmulq_s16((int16x8_t)weights, (int16x8_t)x));
}

const LayerKernels LAYERS_NEON = LAYER_KERNELS;
const Kernels KERNELS_NEON = {
    .name = "neon", INTEGER_PRODUCTS, GENERIC_KERNELS, QUANTIZED_KERNELS, .layers = &LAYERS_NEON};

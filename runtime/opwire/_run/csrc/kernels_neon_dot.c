/* The kernels for ARM with the dot-product instructions, one of which multiplies four rows
 * of a line by four columns of a token. */
#define BYTE_DOTS 128
#include "neon_blocks.h"

INLINE int32x4_t dot_narrow(const int8x16_t *lines, size_t count, const int8_t *codes) {
    int32x4_t dots = {0};
    UNROLL for (size_t i = 0; i < count; i += 4) {
        int8x16_t x = vld1q_s8(codes + 4 * i);
        dots = vdotq_laneq_s32(dots, lines[i], x, 0);
        dots = vdotq_laneq_s32(dots, lines[i + 1], x, 1);
        dots = vdotq_laneq_s32(dots, lines[i + 2], x, 2);
        dots = vdotq_laneq_s32(dots, lines[i + 3], x, 3);
    }
    return dots;
}

/* Two signed bytes, such that a code is 256 times the first plus the second. */
INLINE void split_codes(int16x8_t first, int16x8_t second, int8x16_t parts[2]) {
    parts[0] = vrshrn_high_n_s16(vrshrn_n_s16(first, 8), second, 8);
    parts[1] = vmovn_high_s16(vmovn_s16(first), second);
}

INLINE int32x4_t dot_wide(const int8x16_t lines[LINES], const Int16Block *token) {
    return vaddq_s32(vshlq_n_s32(dot_narrow(lines, LINES, token->parts[0]), 8),
                     dot_narrow(lines, LINES, token->parts[1]));
}

INLINE Bits add_dots(Bits sums, Bits weights, Bits x) {
    return (Bits)vdotq_s32((int32x4_t)sums, (int8x16_t)weights, (int8x16_t)x);
}

extern const LayerKernels LAYERS_NEON;
const Kernels KERNELS_NEON_DOT = {.name = "neon_dot",
                                  INTEGER_PRODUCTS,
                                  GENERIC_KERNELS,
                                  QUANTIZED_KERNELS,
                                  .layers = &LAYERS_NEON};

/* Tokens as the integer products take them: each block of 32 with a scale of its own. */
#pragma once

#include <arm_neon.h>

#include "kernels.h"

typedef struct {
    int8_t codes[BLOCK];
    float scale, sum;
} Int8Block;

/* For wide layouts. Each part has four bytes for each line. */
typedef struct {
    int8_t parts[2][BLOCK];
    float scale;
} Int16Block;

/* Share 16 codes between the parts, as `dot_wide` wants them. The including file defines it. */
INLINE void split_codes(int16x8_t first, int16x8_t second, int8x16_t parts[2]);

/* Round a block to integers of at most `limit` in size, and return their scale. */
INLINE float round_block(const float *values, float limit, int16x8_t out[4]) {
    float32x4_t top = {0}; /* NaN wins each comparison, and so reaches the results */
    UNROLL for (int i = 0; i < BLOCK; i += 4)
        top = vmaxq_f32(top, vabsq_f32(vld1q_f32(values + i)));
    float largest = vmaxvq_f32(top), inverse = largest > 1e-30f ? limit / largest : 0;
    UNROLL for (int i = 0; i < 4; i++) {
        int32x4_t first = vcvtnq_s32_f32(vmulq_n_f32(vld1q_f32(values + 8 * i), inverse));
        int32x4_t second = vcvtnq_s32_f32(vmulq_n_f32(vld1q_f32(values + 8 * i + 4), inverse));
        out[i] = vmovn_high_s32(vmovn_s32(first), second);
    }
    return isinf(largest) ? NAN : largest * (1 / limit); /* no codes can stand for infinity */
}

static void prepare_int16(const float *token, size_t width, uint8_t *prepared) {
    Int16Block *block = (Int16Block *)prepared;
    for (size_t at = 0; at < width; at += BLOCK, block++) {
        int16x8_t codes[4];
        block->scale = round_block(token + at, 256 * 127 + 127, codes); /* two signed bytes */
        UNROLL for (int i = 0; i < 4; i += 2) {
            int8x16_t parts[2];
            split_codes(codes[i], codes[i + 1], parts);
            vst1q_s8(block->parts[0] + 8 * i, parts[0]);
            vst1q_s8(block->parts[1] + 8 * i, parts[1]);
        }
    }
}

static void prepare_int8(const float *token, size_t width, uint8_t *prepared) {
    Int8Block *block = (Int8Block *)prepared;
    for (size_t at = 0; at < width; at += BLOCK, block++) {
        int16x8_t codes[4];
        block->scale = round_block(token + at, 127, codes);
        block->sum = block->scale * vaddvq_s16(codes[0] + codes[1] + codes[2] + codes[3]);
        UNROLL for (int i = 0; i < 4; i += 2)
            vst1q_s8(block->codes + 8 * i, vmovn_high_s16(vmovn_s16(codes[i]), codes[i + 1]));
    }
}

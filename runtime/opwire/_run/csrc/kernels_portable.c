/* The kernels for any processor, in vectors of 128 bits, which compilers map to its
 * own. Tokens stay as floats, and weights become floats in the registers. */
#define LANES 4
#include "generic_attention.h"
#include "generic_layers.h"
#include "generic_products.h"
#include "generic_quantized.h"

/* Compilers widen a whole register well, and half of one badly. */
typedef uint16_t Halves __attribute__((vector_size(4 * LANES)));
typedef uint32_t Widened __attribute__((vector_size(8 * LANES)));

static inline void sum_four(const Vec vectors[4], float *sums) {
    Vec total = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++)
        total += (Vec){vectors[0][lane], vectors[1][lane], vectors[2][lane], vectors[3][lane]};
    store(sums, total);
}

INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F32) return load((const float *)values + LANES * index);
    Halves halves;
    memcpy(&halves, values + index / 2 * sizeof halves, sizeof halves);
    union {
        Widened both;
        Bits each[2];
    } widened = {__builtin_convertvector(halves, Widened)};
    Bits high = widened.each[index % 2] << 16;
    if (layout == LAYOUT_BF16) return (Vec)high;
    if (layout == LAYOUT_I16) return __builtin_convertvector((Mask)high >> 16, Vec);
    /* With each field in its place in a float, only the exponent's bias is wrong. */
    Vec rebiased = (Vec)((Mask)high >> 3 & (int32_t)0x8fffe000) * 0x1p112f;
    return (Vec)((Mask)rebiased | (((high & 0x7c000000) == 0x7c000000) & 0x7f800000));
}

INLINE Vec header_vector(const uint8_t *block, size_t row, size_t side) {
    return load_floats(LAYOUT_F16, block, VECS * row + side);
}

/* What code 0 stands for, at that scale. */
INLINE Vec least_value(Layout layout, const uint8_t *block, Vec scale, size_t side) {
    Vec least = scale * (float)-TRAITS[layout].zero;
    return TRAITS[layout].has_offset ? least + header_vector(block, 1, side) : least;
}

/* Column i of a line's codes, times WHERE_IT_LIES[i]: leaving it there saves a shift. */
static const Vec WHERE_IT_LIES = {1, 0x1p8f, 0x1p16f, 1};

INLINE Vec column_of(Bits codes, int i) {
    return __builtin_convertvector((Mask)(i < 3 ? codes & 255u << 8 * i : codes >> 24), Vec);
}

/* Add one block of a strip, times 32 values of a token, to its sums. */
INLINE void add_block(Layout layout, const uint8_t *block, const float *token, Vec sums[VECS]) {
    size_t halves = (size_t)TRAITS[layout].halves, lines = LINES / halves;
    UNROLL for (size_t half = 0; half < halves; half++) {
        Vec dots[VECS] = {0}, total = {0};
        UNROLL for (size_t line = half * lines; line < (half + 1) * lines; line++) {
            Vec x = load(token + 4 * line), scaled = x * (1 / WHERE_IT_LIES);
            total += x;
            UNROLL for (size_t side = 0; side < VECS; side++) {
                Bits codes = packed_line(layout, block, line, side);
                /* Summed apart, so that lines need not wait for one another. */
                Vec four = column_of(codes, 0) * scaled[0];
                UNROLL for (int i = 1; i < 4; i++)
                    four += column_of(codes, i) * scaled[i];
                dots[side] += four;
            }
        }
        UNROLL for (size_t side = 0; side < VECS; side++) {
            Vec scale = header_vector(block, half, side);
            sums[side] +=
                scale * dots[side] + least_value(layout, block, scale, side) * sum_lanes(total);
        }
    }
}

/* Arithmetic bounds this, not memory, so the strips go one after another. */
INLINE void stream(Layout layout, const uint8_t *strip, size_t strips, size_t apart,
                   const uint8_t *token, size_t width, Sums *out) {
    const float *x = (const float *)token;
    size_t columns = is_float(layout) ? 1 : BLOCK;
    UNROLL_BY(1)
    for (size_t s = 0; s < strips; s++) {
        const uint8_t *at = strip + s * apart;
        Vec sums[VECS] = {0};
        for (size_t column = 0; column < width; column += columns) {
            prefetch_ahead(at, strip_bytes(layout, columns));
            if (is_float(layout)) {
                UNROLL for (size_t side = 0; side < VECS; side++)
                    sums[side] += load_floats(layout, at, side) * x[column];
            } else {
                add_block(layout, at, x + column, sums);
            }
            at += strip_bytes(layout, columns);
        }
        memcpy(out[s], sums, sizeof sums);
    }
}

INLINE void unpack_block(Layout layout, const uint8_t *block, Vec out[BLOCK][VECS]) {
    size_t halves = (size_t)TRAITS[layout].halves, lines = LINES / halves;
    for (size_t side = 0; side < VECS; side++) {
        UNROLL for (size_t half = 0; half < halves; half++) {
            Vec scale = header_vector(block, half, side);
            Vec least = least_value(layout, block, scale, side);
            UNROLL for (size_t line = half * lines; line < (half + 1) * lines; line++) {
                Bits codes = packed_line(layout, block, line, side);
                UNROLL for (int i = 0; i < 4; i++)
                    out[4 * line + (size_t)i][side] =
                        column_of(codes, i) * (scale / WHERE_IT_LIES[i]) + least;
            }
        }
    }
}

INLINE void unpack(Layout layout, const uint8_t *strip, size_t width, uint8_t *unpacked) {
    Vec(*out)[VECS] = (void *)unpacked;
    if (is_float(layout))
        for (size_t at = 0; at < width; at++) UNROLL
            for (size_t side = 0; side < VECS; side++)
                out[at][side] = load_floats(layout, strip + strip_bytes(layout, at), side);
    else
        for (size_t at = 0; at < width; at += BLOCK)
            unpack_block(layout, strip + strip_bytes(layout, at), out + at);
}

INLINE void tile(Layout layout, const uint8_t *unpacked, const uint8_t *tokens, size_t apart,
                 size_t width, Sums *out) {
    float_tile(unpacked, tokens, apart, width, out);
}

/* The product of an unsigned and a signed byte fits 16 bits. */
INLINE Bits add_dots(Bits sums, Bits weights, Bits x) {
    Bits products = (Bits)((Pairs)weights * (Pairs)x);
    return sums + (Bits)((Mask)(products << 16) >> 16) + (Bits)((Mask)products >> 16);
}

#define FORM(layout) FORM_FLOAT

static const LayerKernels LAYERS = LAYER_KERNELS;
const Kernels KERNELS_PORTABLE = {
    .name = "portable", GENERIC_PRODUCTS, GENERIC_KERNELS, QUANTIZED_KERNELS, .layers = &LAYERS};

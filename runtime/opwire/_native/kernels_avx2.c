/* The kernels for x86 with AVX2, FMA and F16C.
 *
 * A product is written once, for some strips by some tokens, and specialised by its
 * constant arguments. A strip is two vectors wide. */
#define LANES 8
#include "avx2_tokens.h"
#include "generic_attention.h"

enum { PREFETCH_BYTES = 768, MOST = STREAMS > TILE ? STREAMS : TILE };

static inline void sum_four(const Vec vectors[4], float *sums) {
    __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(vectors[0], vectors[1]),
                                   _mm256_hadd_ps(vectors[2], vectors[3]));
    _mm_storeu_ps(sums, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

/* Left alone, the compiler reorders a long integer sum until it runs out of registers. */
#define PIN(vector) __asm__("" : "+x"(vector))

INLINE __m256i load_bytes(const uint8_t *at) { return _mm256_load_si256((const void *)at); }

INLINE __m256i repeat_word(const void *at) {
    int32_t word;
    memcpy(&word, at, sizeof word);
    return _mm256_set1_epi32(word);
}

INLINE void prefetch_ahead(const uint8_t *at, size_t bytes) {
    UNROLL for (size_t i = 0; i < bytes; i += 64)
        __builtin_prefetch(at + PREFETCH_BYTES + i);
}

/* Vector `index` of an array of F32, F16 or BF16 values. */
INLINE Vec load_floats(Layout layout, const uint8_t *values, size_t index) {
    if (layout == LAYOUT_F32) return _mm256_castsi256_ps(load_bytes(values + 32 * index));
    __m128i halves = _mm_load_si128((const void *)(values + 16 * index));
    if (layout == LAYOUT_F16) return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

/* A quantized block. Unpacked, its header is F32 and every line is 64 whole bytes. */
typedef struct {
    Layout layout;
    bool unpacked;
} Shape;

INLINE size_t line_count(Layout layout) { return layout == LAYOUT_Q8 ? BLOCK / 2 : LINES; }

INLINE size_t codes_offset(Shape shape) { return header_bytes(shape.layout) << shape.unpacked; }

INLINE size_t block_size(Shape shape) {
    if (!shape.unpacked) return block_bytes(shape.layout);
    return codes_offset(shape) + line_count(shape.layout) * LINE_BYTES;
}

INLINE Vec header_vector(Shape shape, const uint8_t *block, size_t row, size_t side) {
    return load_floats(shape.unpacked ? LAYOUT_F32 : LAYOUT_F16, block, VECS * row + side);
}

/* One side of a line: 8 rows by 2 columns of 16 bits, or by 4 columns of 8 bits. */
INLINE __m256i line_vector(Shape shape, const uint8_t *block, size_t line, size_t side) {
    const uint8_t *codes = block + codes_offset(shape);
    if (shape.unpacked) return load_bytes(codes + line * LINE_BYTES + 32 * side);
    if (shape.layout == LAYOUT_Q8)
        return _mm256_cvtepi8_epi16(_mm_load_si128((const void *)(codes + 32 * line + 16 * side)));

    __m256i joined = _mm256_setzero_si256();
    UNROLL for (int n = 0; n < MAX_PIECES; n++) {
        Piece piece = piece_of(TRAITS[shape.layout].bits, (int)line, n);
        if (!piece.width) continue;
        __m256i bits = load_bytes(codes + (size_t)piece.stored * LINE_BYTES + 32 * side);
        if (piece.to != piece.from) bits = _mm256_srli_epi16(bits, piece.to - piece.from);
        joined |= bits & _mm256_set1_epi8((char)(((1 << piece.width) - 1) << piece.from));
    }
    return joined;
}

/* Add one block of a strip, times a block of each of `count` tokens, to their sums. */
INLINE void add_block(Shape shape, const uint8_t *block, size_t count, const uint8_t *tokens,
                      size_t apart, Vec sums[][VECS]) {
    Traits traits = TRAITS[shape.layout];
    bool wide = shape.layout == LAYOUT_Q8;
    size_t lines = line_count(shape.layout) / (size_t)traits.halves;

    UNROLL for (size_t half = 0; half < (size_t)traits.halves; half++) {
        __m256i dots[TILE][VECS];
        UNROLL for (size_t t = 0; t < count; t++) {
            const Int8Block *token = (const void *)(tokens + t * apart);
            dots[t][0] = dots[t][1] =
                wide ? _mm256_setzero_si256()
                     : repeat_word(token->start[(size_t)traits.bits - 4 + half]);
        }
        UNROLL for (size_t i = 0; i < lines; i++) {
            size_t line = half * lines + i;
            __m256i weights[VECS];
            UNROLL for (size_t side = 0; side < VECS; side++) {
                weights[side] = line_vector(shape, block, line, side);
                PIN(weights[side]);
            }
            UNROLL for (size_t t = 0; t < count; t++) {
                __m256i x = repeat_word(tokens + t * apart + 4 * line);
                UNROLL for (size_t side = 0; side < VECS; side++) {
                    __m256i *dot = &dots[t][side];
                    *dot = wide ? _mm256_add_epi32(*dot, _mm256_madd_epi16(weights[side], x))
                                : _mm256_add_epi16(*dot, _mm256_maddubs_epi16(weights[side], x));
                    PIN(*dot);
                }
            }
        }
        UNROLL for (size_t t = 0; t < count; t++) {
            const void *token = tokens + t * apart;
            float scale =
                wide ? ((const Int16Block *)token)->scale : ((const Int8Block *)token)->scale;
            UNROLL for (size_t side = 0; side < VECS; side++) {
                __m256i dot = dots[t][side];
                if (!wide) dot = _mm256_madd_epi16(dot, _mm256_set1_epi16(1));
                sums[t][side] +=
                    _mm256_cvtepi32_ps(dot) * (header_vector(shape, block, half, side) * scale);
                if (traits.has_offset)
                    sums[t][side] +=
                        header_vector(shape, block, 1, side) * ((const Int8Block *)token)->sum;
            }
        }
    }
}

/* Several strips by one token, or one strip by several tokens. */
INLINE void multiply(Shape shape, size_t strips, const uint8_t *strip, size_t strips_apart,
                     size_t count, const uint8_t *tokens, size_t apart, size_t width, Sums *out) {
    Layout layout = shape.layout;
    Vec sums[MOST][VECS] = {{{0}}};
    if (is_float(layout)) {
        UNROLL_BY(2)
        for (size_t column = 0; column < width; column++) {
            UNROLL for (size_t s = 0; s < strips; s++) {
                prefetch_ahead(strip + s * strips_apart, 1);
                UNROLL for (size_t side = 0; side < VECS; side++)
                    sums[s][side] += load_floats(layout, strip + s * strips_apart, side) *
                                     ((const float *)tokens)[column];
            }
            strip += strip_bytes(layout, 1);
        }
    } else {
        for (size_t column = 0; column < width; column += BLOCK) {
            UNROLL for (size_t s = 0; s < strips; s++) {
                if (!shape.unpacked) prefetch_ahead(strip + s * strips_apart, block_size(shape));
                add_block(shape, strip + s * strips_apart, count, tokens, apart, sums + s);
            }
            strip += block_size(shape);
            tokens += layout == LAYOUT_Q8 ? sizeof(Int16Block) : sizeof(Int8Block);
        }
    }
    UNROLL for (size_t i = 0; i < strips * count; i++) UNROLL
        for (size_t side = 0; side < VECS; side++) store(out[i] + side * LANES, sums[i][side]);
}

INLINE void unpack(Layout layout, const uint8_t *strip, size_t width, uint8_t *unpacked) {
    Vec *out = (Vec *)unpacked;
    if (is_float(layout)) {
        for (size_t i = 0; i < width * VECS; i++) out[i] = load_floats(layout, strip, i);
        return;
    }
    Shape packed = {layout, false};
    for (size_t column = 0; column < width; column += BLOCK, strip += block_bytes(layout)) {
        prefetch_ahead(strip, block_bytes(layout));
        UNROLL for (size_t i = 0; i < header_rows(layout) * VECS; i++)
            *out++ = header_vector(packed, strip, i / VECS, i % VECS);
        UNROLL for (size_t i = 0; i < line_count(layout) * VECS; i++)
            _mm256_store_si256((void *)out++, line_vector(packed, strip, i / VECS, i % VECS));
    }
}

#define DEFINE_PRODUCT(L)                                                                          \
    static void single_##L(Layout _, const uint8_t *strip, const uint8_t *token, size_t width,     \
                           Sums *out) {                                                            \
        multiply((Shape){LAYOUT_##L, false}, 1, strip, 0, 1, token, 0, width, out);                \
    }                                                                                              \
    static void streams_##L(Layout _, const uint8_t *strip, size_t apart, const uint8_t *token,    \
                            size_t width, Sums *out) {                                             \
        multiply((Shape){LAYOUT_##L, false}, STREAMS, strip, apart, 1, token, 0, width, out);      \
    }                                                                                              \
    static void unpack_##L(Layout _, const uint8_t *strip, size_t width, uint8_t *unpacked) {      \
        unpack(LAYOUT_##L, strip, width, unpacked);                                                \
    }                                                                                              \
    static void tile_##L(const uint8_t *unpacked, const uint8_t *tokens, size_t apart,             \
                         size_t width, Sums *out) {                                                \
        if (is_float(LAYOUT_##L)) return float_tile(unpacked, tokens, apart, width, out);          \
        multiply((Shape){LAYOUT_##L, true}, 1, unpacked, 0, TILE, tokens, apart, width, out);      \
    }

#define FORM(layout)                                                                               \
    (layout < LAYOUT_Q8 ? FORM_FLOAT : layout == LAYOUT_Q8 ? FORM_INT16 : FORM_INT8)
#define PRODUCT(L) [LAYOUT_##L] = {FORM(LAYOUT_##L), single_##L, streams_##L, unpack_##L, tile_##L},

FOR_EACH_LAYOUT(DEFINE_PRODUCT)

const Kernels KERNELS_AVX2 = {
    .name = "avx2",
    .products = {FOR_EACH_LAYOUT(PRODUCT)},
    .prepare = {[FORM_INT8] = prepare_int8, [FORM_INT16] = prepare_int16},
    GENERIC_KERNELS,
};

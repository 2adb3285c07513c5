/* Hold each instruction set's kernels to the portable ones, with no Python, so that they can
 * run in an emulator. The arguments are the sets that the processor must be found to have. */
#include <assert.h>

#include "layer_checks.h"
#include "quantized_checks.h"

enum { WIDEST = 5 * BLOCK, TOKEN_BYTES = WIDEST * PREPARED_BYTES + 64 };
enum { KEYS = 100, QUERIES = 13, MOST_VALUES = 9 * 72 };

/* A strip of random values, or with a `byte` from 0 up, one whose codes are all that. */
static void make_strip(Layout layout, size_t width, int byte, uint8_t *strip) {
    for (size_t i = 0; i < strip_bytes(layout, width); i++)
        strip[i] = (uint8_t)(byte < 0 ? lrand48() : byte);
    for (size_t i = 0; is_float(layout) && i < STRIP * width; i++) {
        float value = uniform();
        uint16_t half = layout == LAYOUT_F16 ? to_f16(value) : bits_of_float(value) >> 16;
        if (layout == LAYOUT_F32) memcpy(strip + 4 * i, &value, 4);
        if (layout != LAYOUT_F32) memcpy(strip + 2 * i, &half, 2);
    }
    for (size_t at = 0; !is_float(layout) && at < width; at += BLOCK)
        for (size_t i = 0; i < header_rows(layout) * STRIP; i++)
            ((uint16_t *)(strip + strip_bytes(layout, at)))[i] = to_f16(uniform());
}

/* 8 bits hold the tokens for narrow layouts exactly, so that rounding hides no mistake. */
static void make_token(Layout layout, size_t width, bool is_extreme, float *token) {
    bool is_narrow = !is_float(layout) && !TRAITS[layout].is_wide;
    float scale = 1, sign = uniform() < 0 ? -1 : 1;
    for (size_t i = 0; i < width; i++) {
        if (i % BLOCK == 0) scale = ldexpf(sign, (int)(lrand48() % 4));
        float code = is_extreme || i % BLOCK == 7 ? 127 : 127 * uniform();
        token[i] = scale * (is_narrow ? rintf(code) : code);
    }
}

static void check_products(Layout layout, size_t width, int byte) {
    static _Alignas(64) uint8_t strips[STREAMS][WIDEST * UNPACKED_BYTES],
        unpacked[WIDEST * UNPACKED_BYTES], tokens[FEW][TOKEN_BYTES];
    const Product *product = &tested->products[layout];
    Sums alone[FEW][STREAMS], expected[STREAMS], found[STREAMS * FEW];
    sprintf(label, "layout %d, width %zu, byte %d", layout, width, byte);
    for (size_t s = 0; s < STREAMS; s++) make_strip(layout, width, byte, strips[s]);

    for (size_t t = 0; t < FEW; t++) {
        float x[WIDEST];
        make_token(layout, width, byte >= 0, x);
        if (t == 2) x[lrand48() % width] = NAN;
        if (t == 5) memset(x, 0, sizeof x);
        memcpy(tokens[t], x, width * sizeof(float));
        if (product->form != FORM_FLOAT) tested->prepare[product->form](x, width, tokens[t]);
        product->stream(*strips, STREAMS, sizeof *strips, tokens[t], width, alone[t]);
        portable->products[layout].stream(*strips, STREAMS, sizeof *strips, (uint8_t *)x, width,
                                          expected);
        compare("stream", *alone[t], *expected, STREAMS * STRIP, 5e-5f);
    }
    for (size_t count = 2; count <= FEW; count++) {
        tested->few[layout](*strips, STREAMS, sizeof *strips, *tokens, count, TOKEN_BYTES, width,
                            found);
        for (size_t i = 0; i < count * STREAMS; i++)
            compare("few", found[i % STREAMS * FEW + i / STREAMS], alone[i / STREAMS][i % STREAMS],
                    STRIP, 0);
    }
    product->unpack(*strips, width, unpacked);
    product->tile(unpacked, *tokens, TOKEN_BYTES, width, found);
    for (size_t t = 0; t < TILE; t++) compare("tile", found[t], *alone[t], STRIP, 1e-5f);
}

static void check_attention(size_t heads, size_t kv_heads, size_t dim, size_t window, bool half) {
    static float q[QUERIES * MOST_VALUES], kv[2][KEYS * MOST_VALUES], out[2][QUERIES * MOST_VALUES];
    static _Alignas(64) float scratch[1 << 15];
    sprintf(label, "%zu on %zu heads of %zu, window %zu, half %d", heads, kv_heads, dim, window,
            half);
    fill(q, QUERIES * heads * dim, 3);
    fill(*kv, 2 * KEYS * MOST_VALUES, 1);
    for (size_t i = 0; half && i < 2 * KEYS * MOST_VALUES; i++)
        ((uint16_t *)kv)[i] = to_f16(uniform());
    Attention a = {q,    (uint8_t *)kv, (uint8_t *)kv + sizeof kv / 4,
                   NULL, heads,         kv_heads,
                   dim,  QUERIES,       KEYS,
                   true, half,          window};

    for (int i = 0; i < 2; i++) {
        a.out = out[i];
        for (size_t head = 0; head < heads; head++)
            (i ? portable : tested)->attend_strip(&a, head, 0, (Sums *)scratch);
    }
    compare("attend_strip", out[0], out[1], QUERIES * heads * dim, 1e-5f);
    for (size_t count = 1; count < KEYS; count += 19) {
        Softmax softmax[2][9];
        for (int i = 0; i < 2; i++)
            (i ? portable : tested)->attend_segment(&a, 1, 3, count, scratch, softmax[i], out[i]);
        compare("attend_segment", out[0], out[1], heads * dim, 1e-5f);
        compare("its softmax", (float *)softmax[0], (float *)softmax[1], 2 * heads, 1e-5f);
    }
}

/* Run a call on both sets, from the same `y`. */
#define BOTH(kernel, count, ...)                                                                   \
    do {                                                                                           \
        float results[2][2 * WIDEST];                                                              \
        for (int i = 0; i < 2; i++) {                                                              \
            float *y = memcpy(results[i], other, sizeof results[i]);                               \
            (i ? portable : tested)->kernel(__VA_ARGS__);                                          \
        }                                                                                          \
        compare(#kernel, results[0], results[1], count, 1e-5f);                                    \
    } while (0)

static void check_vectors(size_t n) {
    float x[WIDEST], other[7 * WIDEST];
    sprintf(label, "%zu values", n);
    fill(x, WIDEST, 9);
    fill(other, 7 * WIDEST, 2);
    BOTH(layers->rms_norm, n, x, other, 1e-5f, n, y);
    for (int op = 0; op < BINARY_COUNT; op++) BOTH(binary, n, op, x, other, n % 2, n, y);
    for (int kind = 0; kind < ACT_COUNT; kind++) BOTH(activate, n, kind, x, other, n, y);
    BOTH(rotate, 2 * n, y, y + n, x, other, n);
    BOTH(dots, 7, x, other, 7, n, y);
    BOTH(add_scaled, n, x, 3, n, y);
}

int main(int argc, char **argv) {
    const Kernels *usable[MAX_INSTRUCTION_SETS];
    int count = usable_kernels(usable);
    assert(count == argc && count > 1);
    portable = usable[count - 1];
    for (int set = 0; set < count - 1; set++) {
        tested = usable[set];
        assert(!strcmp(tested->name, argv[set + 1]));
        compared = 0;
        for (Layout layout = 0; layout < LAYOUT_COUNT; layout++) {
            for (size_t width = 1; width <= WIDEST; width++)
                if (is_float(layout) ? width % 9 == 1 : width % BLOCK == 0)
                    check_products(layout, width, -1);
            check_products(layout, 2 * BLOCK, 0x00); /* the largest sums */
            check_products(layout, 2 * BLOCK, 0xff);
        }
        static const size_t SIZES[][3] = {
            {1, 1, 1}, {9, 3, 64}, {4, 1, 10}, {2, 1, 72}, {7, 1, 20}};
        for (size_t i = 0; i < 5 * 4; i++)
            check_attention(SIZES[i / 4][0], SIZES[i / 4][1], SIZES[i / 4][2], i & 1 ? 30 : 0,
                            i & 2);
        for (size_t n = 1; n <= WIDEST; n += 7) check_vectors(n);
        for (size_t n = 1; n <= MOST_CHANNELS; n++) check_layers(n), check_quantized(n);
        printf("%s agrees with %s on %zu values\n", tested->name, portable->name, compared);
    }
}

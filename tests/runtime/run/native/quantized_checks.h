/* The 8-bit layers of quantized.h, beside plain loops. Results must be equal. */
#pragma once

#include "layer_checks.h"

enum { DEEPEST_CODES = 9 * MOST_CHANNELS, WIDEST_ROW = 2 * DEEPEST_CODES + 3 * ROW_LINE };

/* Mostly the extremes, whose products would saturate 16-bit sums. */
static uint8_t random_code(void) {
    static const uint8_t EXTREMES[] = {0, 127, 128, 255};
    return lrand48() % 2 ? EXTREMES[lrand48() % 4] : (uint8_t)lrand48();
}

static int code_value(uint8_t code, Kind kind) { return kind == KIND_INT8 ? (int8_t)code : code; }

static void compare_integers(const char *kernel, const int32_t *found, const int32_t *expected) {
    for (size_t i = 0; i < RESULTS; i++, compared++) {
        if (found[i] == expected[i]) continue;
        printf("%s %s, %s: value %zu is %d, expected %d\n", tested->name, kernel, label, i,
               found[i], expected[i]);
        exit(1);
    }
}

/* A product over `taps` columns, or a depthwise one over `taps` pixels of `n` channels. */
static void check_sums(size_t rows, size_t n, size_t taps, Kind kind, bool is_depthwise) {
    static _Alignas(64) uint8_t x[ROWS * WIDEST_ROW];
    static _Alignas(64) int32_t weights[DEEPEST_CODES * MAX_SPAN];
    uint32_t biases[MAX_SPAN] = {0}, zeros[MAX_SPAN] = {0}, sums[MAX_SPAN] = {0}, row_sums[ROWS];
    int32_t found[RESULTS] = {0}, expected[RESULTS] = {0};
    size_t depth = is_depthwise ? taps * n : taps, pitch = row_pitch(depth);
    size_t width = round_up(n, STRIP);
    uint8_t x_zero = random_code();
    bool has_zeros = lrand48() % 2;
    for (size_t i = 0; i < rows * pitch; i++) x[i] = random_code();
    memset(weights, 0, sizeof weights);
    for (size_t c = 0; c < n; c++) {
        int zero = has_zeros ? (int8_t)random_code() : 0;
        zeros[c] = (uint32_t)zero, biases[c] = (uint32_t)lrand48() % 1000;
        for (size_t r = 0; r < rows; r++) expected[r * n + c] = (int32_t)biases[c];
        for (size_t k = 0; k < taps; k++) {
            int8_t weight = (int8_t)random_code();
            if (is_depthwise) weights[k * width + c] = weight - zero;
            if (!is_depthwise) ((int8_t *)&weights[k / 4 * width + c])[k % 4] = weight;
            sums[c] += (uint32_t)(weight - zero);
            for (size_t r = 0; r < rows; r++) {
                int value = code_value(x[r * pitch + (is_depthwise ? k * n + c : k)], kind);
                expected[r * n + c] += (value - code_value(x_zero, kind)) * (weight - zero);
            }
        }
    }
    CodedPanel p = {
        x,      depth, pitch, x_zero ^ sign_flip(kind), has_zeros ? row_sums : NULL, weights,
        biases, zeros, sums,  {0, 0, rows, n}};
    Recoding e = {.floats.channels = n, .out = {found, KIND_INT32}};
    if (is_depthwise) {
        tested->quantized.depthwise(&p, kind, &e);
    } else {
        tested->quantized.prepare(&p, kind);
        tested->quantized.multiply(&p, &e);
    }
    compare_integers(is_depthwise ? "depthwise" : "8-bit multiply", found, expected);
}

/* Sums are scaled, gain a residual of codes, and become codes. Powers of two make many ties. */
static void check_recoding(size_t n, Kind kind) {
    const float scale = 0.125f, step = 0.5f;
    int32_t sums[RESULTS], found[RESULTS] = {0}, expected[RESULTS] = {0};
    uint8_t added[RESULTS], codes[RESULTS], zero = random_code();
    int least = kind == KIND_INT8 ? -128 : 0, shift = code_value(zero, kind);
    for (size_t i = 0; i < ROWS * n; i++) {
        sums[i] = (int32_t)(900 * uniform()), added[i] = random_code();
        float y = (float)sums[i] * scale + (float)(code_value(added[i], kind) - shift) * scale;
        expected[i] = (int32_t)fmin(fmax(rintf(y / step) + shift, least), least + 255);
    }
    Recoding e = {.floats.channels = n,
                  .scale = &scale,
                  .is_scale_shared = true,
                  .residual = {added, kind, &scale, &zero},
                  .out = {codes, kind, &step, &zero}};
    tested->quantized.recode(&(Values){sums, KIND_INT32}, n, (Region){0, 0, ROWS, n}, &e);
    for (size_t i = 0; i < ROWS * n; i++) found[i] = code_value(codes[i], kind);
    compare_integers("recode", found, expected);
}

static void check_quantized(size_t n) {
    for (Kind kind = KIND_UINT8; kind <= KIND_INT8; kind++) {
        check_recoding(n, kind);
        if (n > tested->quantized.span) continue;
        check_sums(ROWS - n % ROWS, n, 1 + (size_t)lrand48() % DEEPEST_CODES, kind, false);
        check_sums(ROWS - n % ROWS, n, 1 + n % 9, kind, true);
    }
    float x[MOST_CHANNELS], found[2], expected[2] = {0};
    fill(x, n, 9);
    for (size_t i = 0; i < n; i++)
        expected[0] = fminf(expected[0], x[i]), expected[1] = fmaxf(expected[1], x[i]);
    tested->quantized.range(x, n, found);
    compare("range", found, expected, 2, 0);
}

/* The tensor types of GGUF and `.model`, as they are stored. */
#pragma once

#include "layout.h"

/* 32 values of one row: scale[i / 16] * (codes[i] - zero) + offset. */
typedef struct {
    uint8_t codes[BLOCK];
    float scale[2], offset;
} Group;

typedef struct {
    const char *name;
    size_t values, bytes; /* in one stored block */
    Layout layout;
    void (*read)(const uint8_t *block, int group, Group *out); /* NULL for floats */
    float unit;    /* if not 0, the floats are stored as integers, which count these */
    float divisor; /* if not 0, of all values: what float16 scales could not hold exactly */
} Format;

INLINE float factor_of(const Format *format) { return format->divisor ? 1 / format->divisor : 1; }

extern const Format FORMATS[]; /* ends with a NULL name */

INLINE size_t row_bytes(const Format *format, size_t width) {
    return width / format->values * format->bytes;
}

INLINE size_t packed_bytes(const Format *format, size_t rows, size_t width) {
    return ceil_div(rows, STRIP) * strip_bytes(format->layout, width);
}

/* Repack up to 16 consecutive rows as one strip. */
void pack_strip(const Format *format, const uint8_t *rows, size_t count, size_t width,
                uint8_t *strip);

void dequantize_row(const Format *format, const uint8_t *row, size_t width, float *out);

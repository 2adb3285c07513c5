/* Read the blocks of ggml's GGUF and of glia's `.model`, and repack them as layout.h says. */
#include "formats.h"

#include <math.h>

/* Byte i holds value i in its low half and value i + 16 in its high half. */
static void read_nibbles(const uint8_t *restrict bytes, Group *restrict out) {
    for (int i = 0; i < 16; i++) {
        out->codes[i] = bytes[i] & 15;
        out->codes[i + 16] = bytes[i] >> 4;
    }
}

/* Bit i of four bytes is the fifth bit of value i. */
static void add_fifth_bits(const uint8_t *restrict bytes, Group *restrict out) {
    for (int i = 0; i < 4; i++) {
        uint64_t codes, own_bits = bytes[i] * EACH_BYTE & 0x8040201008040201u;
        memcpy(&codes, out->codes + 8 * i, 8);
        codes |= (own_bits + 0x7f7f7f7f7f7f7f7fu) >> 3 & 0x1010101010101010u;
        memcpy(out->codes + 8 * i, &codes, 8);
    }
}

/* A value of scale * code + least, restated around the layout's zero. */
static void set_range(Group *out, float scale, float least, Layout layout) {
    out->scale[0] = out->scale[1] = scale;
    out->offset = least + scale * (float)TRAITS[layout].zero;
}

static void set_scale(Group *out, float scale) {
    out->scale[0] = out->scale[1] = scale;
    out->offset = 0;
}

static void read_q8_0(const uint8_t *restrict block, int group, Group *restrict out) {
    set_scale(out, f16_at(block));
    for (int i = 0; i < BLOCK; i++) out->codes[i] = block[2 + i] ^ 128;
}

static void read_q4_0(const uint8_t *block, int group, Group *out) {
    set_scale(out, f16_at(block));
    read_nibbles(block + 2, out);
}

static void read_q4_1(const uint8_t *block, int group, Group *out) {
    set_range(out, f16_at(block), f16_at(block + 2), LAYOUT_Q4_OFFSET);
    read_nibbles(block + 4, out);
}

static void read_q5_0(const uint8_t *block, int group, Group *out) {
    set_scale(out, f16_at(block));
    read_nibbles(block + 6, out);
    add_fifth_bits(block + 2, out);
}

static void read_q5_1(const uint8_t *block, int group, Group *out) {
    set_range(out, f16_at(block), f16_at(block + 2), LAYOUT_Q5_OFFSET);
    read_nibbles(block + 8, out);
    add_fifth_bits(block + 4, out);
}

/* Q4_K and Q5_K start with two f16 factors, then a 6-bit scale and a 6-bit minimum for
 * each of 8 groups. The last four groups keep their top bits above the first four's. */
static void read_k_range(const uint8_t *block, int group, Layout layout, Group *out) {
    const uint8_t *six = block + 4 + group % 4;
    int scale = group < 4 ? six[0] & 63 : (six[8] & 15) | (six[0] >> 6) << 4;
    int least = group < 4 ? six[4] & 63 : (six[8] >> 4) | (six[4] >> 6) << 4;
    set_range(out, f16_at(block) * (float)scale, -f16_at(block + 2) * (float)least, layout);
}

/* Set bits `to` and up of each code from bits `from` and up of 32 bytes. */
static void take_bits(const uint8_t *restrict bytes, int from, int width, int to,
                      Group *restrict out) {
    for (int i = 0; i < BLOCK; i += 8) {
        uint64_t source, codes = 0, mask = EACH_BYTE * ((1u << width) - 1);
        memcpy(&source, bytes + i, 8);
        if (to) memcpy(&codes, out->codes + i, 8);
        codes |= (source >> from & mask) << to;
        memcpy(out->codes + i, &codes, 8);
    }
}

static void read_q4_k(const uint8_t *block, int group, Group *out) {
    read_k_range(block, group, LAYOUT_Q4_OFFSET, out);
    take_bits(block + 16 + group / 2 * 32, group % 2 * 4, 4, 0, out);
}

static void read_q5_k(const uint8_t *block, int group, Group *out) {
    read_k_range(block, group, LAYOUT_Q5_OFFSET, out);
    take_bits(block + 48 + group / 2 * 32, group % 2 * 4, 4, 0, out);
    take_bits(block + 16, group, 1, 4, out);
}

/* 128 bytes of low nibbles, 64 of high bit pairs, 16 signed scales and an f16 factor. */
static void read_q6_k(const uint8_t *block, int group, Group *out) {
    int half = group / 4, quarter = group % 4;
    take_bits(block + half * 64 + quarter % 2 * 32, quarter / 2 * 4, 4, 0, out);
    take_bits(block + 128 + half * 32, quarter * 2, 2, 4, out);
    for (int i = 0; i < 2; i++)
        out->scale[i] = f16_at(block + 208) * (int8_t)block[192 + 2 * group + i];
    out->offset = 0;
}

/* A `.model` block starts with what its largest code stands for, in 256ths. */
static float fixed_scale(const uint8_t *block) { return (float)(int16_t)u16_at(block) / 256; }

static void read_q8(const uint8_t *block, int group, Group *out) {
    read_q8_0(block, group, out);
    set_scale(out, fixed_scale(block));
}

static void read_q4(const uint8_t *block, int group, Group *out) {
    set_scale(out, fixed_scale(block) / 8);
    read_nibbles(block + 2, out);
}

/* Two bits each, for 0, 1, -1 and 0. */
static void read_ternary(const uint8_t *block, int group, Group *out) {
    set_scale(out, 1);
    for (int i = 0; i < BLOCK; i++) {
        int trit = block[i / 4] >> i % 4 * 2;
        out->codes[i] = (uint8_t)(TRAITS[LAYOUT_Q4_WIDE].zero + (trit & 1) - (trit >> 1 & 1));
    }
}

/* Element `index` of an array of F32, F16, BF16 or fixed-point values. */
INLINE float value_at(const Format *format, const uint8_t *values, size_t index) {
    if (!format->unit) return float_at(format->layout, values, index) * factor_of(format);
    int32_t count;
    memcpy(&count, values + 4 * index, sizeof count);
    return (float)count * format->unit;
}

const Format FORMATS[] = {
    {"F32", 1, 4, LAYOUT_F32, NULL},
    {"F16", 1, 2, LAYOUT_F16, NULL},
    {"BF16", 1, 2, LAYOUT_BF16, NULL},
    {"Q8_0", 32, 34, LAYOUT_Q8, read_q8_0},
    {"Q4_0", 32, 18, LAYOUT_Q4, read_q4_0},
    {"Q4_1", 32, 20, LAYOUT_Q4_OFFSET, read_q4_1},
    {"Q5_0", 32, 22, LAYOUT_Q5, read_q5_0},
    {"Q5_1", 32, 24, LAYOUT_Q5_OFFSET, read_q5_1},
    {"Q4_K", 256, 144, LAYOUT_Q4_OFFSET, read_q4_k},
    {"Q5_K", 256, 176, LAYOUT_Q5_OFFSET, read_q5_k},
    {"Q6_K", 256, 210, LAYOUT_Q6, read_q6_k},
    {"u32", 1, 4, LAYOUT_F32, .unit = 0x1p-16f},
    {"u16", 1, 2, LAYOUT_I16, .divisor = 256},
    {"q8", 32, 34, LAYOUT_Q8, read_q8, .divisor = 127},
    {"q4", 32, 18, LAYOUT_Q4_WIDE, read_q4},
    {"ternary", 32, 8, LAYOUT_Q4_WIDE, read_ternary},
    {NULL, 0, 0, LAYOUT_COUNT, NULL},
};

INLINE void fold_lines(int bits, const Group groups[STRIP], uint8_t *restrict stored) {
    uint32_t lines[LINES][STRIP];
    for (int row = 0; row < STRIP; row++) UNROLL
        for (int line = 0; line < LINES; line++)
            memcpy(&lines[line][row], groups[row].codes + 4 * line, 4);
    UNROLL for (int line = 0; line < LINES; line++) {
        const uint8_t *codes = (const uint8_t *)lines[line];
        if (line < bits) memset(stored + line * LINE_BYTES, 0, LINE_BYTES);
        UNROLL for (int n = 0; n < MAX_PIECES; n++) {
            Piece piece = piece_of(bits, line, n);
            int mask = (1 << piece.width) - 1;
            for (int i = 0; piece.width && i < LINE_BYTES; i++)
                stored[piece.stored * LINE_BYTES + i] |=
                    (uint8_t)((codes[i] >> piece.from & mask) << piece.to);
        }
    }
}

static void write_block(Layout layout, const Group groups[STRIP], uint8_t *block) {
    Traits traits = TRAITS[layout];
    float header[2][STRIP];
    for (int row = 0; row < STRIP; row++) {
        header[0][row] = groups[row].scale[0];
        header[1][row] = traits.has_offset ? groups[row].offset : groups[row].scale[1];
    }
    for (size_t i = 0; i < header_rows(layout); i++)
        for (size_t row = 0; row < STRIP; row++)
            memcpy(block + 2 * (i * STRIP + row), &(uint16_t){to_f16(header[i][row])}, 2);

    uint8_t *codes = block + header_bytes(layout);
    switch (traits.bits) {
    case 4: fold_lines(4, groups, codes); break;
    case 5: fold_lines(5, groups, codes); break;
    case 6: fold_lines(6, groups, codes); break;
    default: fold_lines(8, groups, codes);
    }
}

INLINE void transpose(size_t size, const uint8_t *rows, size_t count, size_t width,
                      uint8_t *strip) {
    if (count < STRIP) memset(strip, 0, size * STRIP * width);
    for (size_t column = 0; column < width; column++)
        for (size_t row = 0; row < count; row++)
            memcpy(strip + size * (column * STRIP + row), rows + size * (row * width + column),
                   size);
}

void pack_strip(const Format *format, const uint8_t *rows, size_t count, size_t width,
                uint8_t *strip) {
    if (format->bytes == 2) transpose(2, rows, count, width, strip);
    if (format->bytes == 4) transpose(4, rows, count, width, strip);
    for (size_t i = 0; format->unit && i < STRIP * width; i++) {
        float value = value_at(format, strip, i);
        memcpy(strip + sizeof value * i, &value, sizeof value);
    }
    if (is_float(format->layout)) return;

    Group groups[STRIP] = {0};
    size_t stride = row_bytes(format, width);
    for (size_t at = 0; at < stride; at += format->bytes) {
        for (int group = 0; group < (int)(format->values / BLOCK); group++) {
            for (size_t row = 0; row < count; row++)
                format->read(rows + row * stride + at, group, &groups[row]);
            write_block(format->layout, groups, strip);
            strip += block_bytes(format->layout);
        }
    }
}

void dequantize_row(const Format *format, const uint8_t *row, size_t width, float *out) {
    Layout layout = format->layout;
    if (is_float(layout)) {
        for (size_t i = 0; i < width; i++) out[i] = value_at(format, row, i);
        return;
    }
    for (size_t at = 0; at < width; at += BLOCK) {
        Group group;
        int index = (int)(at % format->values / BLOCK);
        format->read(row + row_bytes(format, at), index, &group);
        for (int i = 0; i < BLOCK; i++) {
            int code = group.codes[i] - TRAITS[layout].zero;
            out[at + (size_t)i] =
                (group.scale[i / 16] * (float)code + group.offset) * factor_of(format);
        }
    }
}

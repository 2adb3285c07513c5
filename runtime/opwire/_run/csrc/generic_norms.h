/* Norms and softmax over one row, in the vectors of generic_vectors.h. */
#pragma once

#include "generic_vectors.h"

typedef struct {
    double mean, mean_square;
} Moments;

/* The moments of x - centre. Four sums of each need not wait for one another. */
INLINE Moments moments_about(const float *x, float centre, size_t n) {
    double sum = 0, sum_of_squares = 0;
    for (size_t i = 0; i < n;) {
        size_t end = smaller(n, i + SHORT_SUM * LANES);
        Vec sums[4] = {0}, squares[4] = {0};
        for (; i + 4 * LANES <= end; i += 4 * LANES) UNROLL
            for (int v = 0; v < 4; v++) {
                Vec d = load(x + i + v * LANES) - centre;
                sums[v] += d, squares[v] += d * d;
            }
        for (; i + LANES <= end; i += LANES) {
            Vec d = load(x + i) - centre;
            sums[0] += d, squares[0] += d * d;
        }
        for (; i < end; i++) {
            double d = x[i] - centre;
            sum += d, sum_of_squares += d * d;
        }
        sum += sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
        sum_of_squares += sum_lanes(squares[0] + squares[1] + (squares[2] + squares[3]));
    }
    return (Moments){sum / (double)n, sum_of_squares / (double)n};
}

/* Either norm in double precision, for a row whose squares overflow a float or cancel. */
__attribute__((cold)) static void norm_in_doubles(const float *x, bool centred, const float *gain,
                                                  const float *bias, float eps, size_t n,
                                                  float *out) {
    double sum = 0, squares = 0;
    for (size_t i = 0; centred && i < n; i++) sum += x[i];
    double mean = sum / (double)n;
    for (size_t i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean);
    double root = sqrt(squares / (double)n + eps);
    for (size_t i = 0; i < n; i++)
        out[i] = (float)((x[i] - mean) / root * gain[i] + (bias ? bias[i] : 0));
}

static void rms_norm(const float *x, const float *gain, float eps, size_t n, float *out) {
    float mean_square = (float)moments_about(x, 0, n).mean_square;
    if (!isfinite(mean_square)) return norm_in_doubles(x, false, gain, NULL, eps, n, out);
    float scale = 1 / sqrtf(mean_square + eps);
    FOR_VECTORS(n, store_some(out + i, load_some(x + i, count) * scale * load_some(gain + i, count),
                              count));
}

/* The mean is taken away in two parts, as a float of it may be coarse beside the deviations. */
static void layer_norm(const float *x, const float *gain, const float *bias, float eps, size_t n,
                       float *out) {
    float coarse = (float)moments_about(x, 0, n).mean;
    Moments rest = moments_about(x, coarse, n);
    float fine = (float)rest.mean, variance = (float)(rest.mean_square - rest.mean * rest.mean);
    if (!isfinite(variance) || fine * fine > variance)
        return norm_in_doubles(x, true, gain, bias, eps, n, out);
    float scale = 1 / sqrtf(variance + eps);
    FOR_VECTORS(n, {
        Vec y = (load_some(x + i, count) - coarse - fine) * scale * load_some(gain + i, count);
        store_some(out + i, bias ? y + load_some(bias + i, count) : y, count);
    });
}

static bool softmax(const float *x, float scale, const float *mask, size_t n, float *out) {
    size_t whole = n - n % LANES, rest = n - whole;
    Vec peaks = splat(-INFINITY), last = peaks;
    for (size_t i = 0; i < whole; i += LANES) {
        Vec score = load(x + i) * scale + (mask ? load(mask + i) : splat(0));
        store(out + i, score);
        peaks = maximum(score, peaks);
    }
    if (rest) {
        Vec score = load_some(x + whole, rest) * scale;
        last =
            choose(first_lanes(rest), mask ? score + load_some(mask + whole, rest) : score, last);
    }
    float peak = largest_lane(maximum(last, peaks));
    double total = 0;
    for (size_t i = 0; i < whole;) {
        Vec sums = {0};
        for (size_t end = smaller(whole, i + SHORT_SUM * LANES); i < end; i += LANES) {
            Vec power = exponential(load(out + i) - peak);
            store(out + i, power);
            sums += power;
        }
        total += sum_lanes(sums);
    }
    if (rest) total += sum_lanes(last = exponential(last - peak));
    float share = 1 / (float)total;
    for (size_t i = 0; i < whole; i += LANES) store(out + i, load(out + i) * share);
    if (rest) store_some(out + whole, last * share, rest);
    return !isnan(share);
}

static void response_norm(const float *restrict x, size_t size, float alpha, float beta, float bias,
                          size_t n, float *restrict out) {
    for (size_t c = 0; c < n; c++) out[c] = x[c] * x[c];
    for (size_t apart = 1; apart <= size / 2 && apart < n; apart++) {
        for (size_t c = apart; c < n; c++) out[c - apart] += x[c] * x[c];
        if (2 * apart < size) /* an even window has one more ahead than behind */
            for (size_t c = apart; c < n; c++) out[c] += x[c - apart] * x[c - apart];
    }
    if (beta != 0.75f) /* the usual power is two roots, which have vector forms */
        for (size_t c = 0; c < n; c++) out[c] = x[c] * powf(bias + alpha * out[c], -beta);
    else
        for (size_t c = 0; c < n; c++) {
            float root = sqrtf(bias + alpha * out[c]);
            out[c] = x[c] / (root * sqrtf(root));
        }
}

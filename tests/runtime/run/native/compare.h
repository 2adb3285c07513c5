/* What the checks of kernels_test.c share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

static const Kernels *tested, *portable;
static char label[100];
static size_t compared;

static float uniform(void) { return (float)(2 * drand48() - 1); }

static void fill(float *values, size_t count, float size) {
    for (size_t i = 0; i < count; i++) values[i] = size * uniform();
}

/* To within `share` of the largest expected value; a share of 0 asks for equality. */
static void compare(const char *kernel, const float *found, const float *expected, size_t count,
                    float share) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) largest = fmaxf(largest, fabsf(expected[i]));
    for (size_t i = 0; i < count; i++, compared++) {
        if (isnan(expected[i]) ? isnan(found[i]) : fabsf(found[i] - expected[i]) <= share * largest)
            continue;
        printf("%s %s, %s: value %zu is %.9g, expected %.9g\n", tested->name, kernel, label, i,
               found[i], expected[i]);
        exit(1);
    }
}

/* Ask the processor which kernels it can run. This file is compiled for the baseline. */
#include "kernels.h"

#if defined(WITH_NEON_DOT) && defined(__linux__)
#include <sys/auxv.h>
#endif

extern const Kernels KERNELS_AVX512_VNNI, KERNELS_AVX512, KERNELS_AVX2, KERNELS_NEON_DOT,
    KERNELS_NEON;

int usable_kernels(const Kernels *found[static MAX_INSTRUCTION_SETS]) {
    int count = 0;
#ifdef WITH_AVX512
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        if (__builtin_cpu_supports("avx512vnni")) found[count++] = &KERNELS_AVX512_VNNI;
        found[count++] = &KERNELS_AVX512;
    }
#endif
#ifdef WITH_AVX2
    /* Every processor with these two has F16C, which some compilers cannot ask for. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found[count++] = &KERNELS_AVX2;
#endif
#if defined(WITH_NEON_DOT) && defined(__ARM_FEATURE_DOTPROD) /* the baseline on macOS */
    found[count++] = &KERNELS_NEON_DOT;
#elif defined(WITH_NEON_DOT) && defined(HWCAP_ASIMDDP)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) found[count++] = &KERNELS_NEON_DOT;
#endif
#ifdef WITH_NEON
    found[count++] = &KERNELS_NEON;
#endif
    found[count++] = &KERNELS_PORTABLE;
    return count;
}

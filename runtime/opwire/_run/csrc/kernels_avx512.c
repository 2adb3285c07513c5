/* The float32 layers for x86 with AVX-512. Without VNNI, kernels_avx2.c has the rest. */
#include "avx512_vectors.h"
#include "generic_layers.h"

const LayerKernels LAYERS_AVX512 = LAYER_KERNELS;

#!/usr/bin/env bash
# Cross-compile the ARM kernels, and hold them to the portable ones on two emulated processors:
# one with the dot-product instructions, and one on which they would trap.
set -euo pipefail
cd "$(dirname "$0")/../../../../runtime/opwire/_run/csrc"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

compile() {
  ${CROSS_CC:-aarch64-linux-gnu-gcc} -std=gnu11 -O3 -fno-strict-aliasing -ffp-contract=fast \
    -fno-math-errno -DWITH_NEON -DWITH_NEON_DOT -I . \
    -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers "$@"
}
compile -march=armv8.2-a+dotprod -c kernels_neon_dot.c -o "$scratch/dot.o"
compile -static ../../../../tests/runtime/run/native/kernels_test.c kernels.c kernels_neon.c \
  kernels_portable.c "$scratch/dot.o" -lm -o "$scratch/kernels_test"

qemu-aarch64 -cpu neoverse-n1 "$scratch/kernels_test" neon_dot neon
qemu-aarch64 -cpu cortex-a53 "$scratch/kernels_test" neon

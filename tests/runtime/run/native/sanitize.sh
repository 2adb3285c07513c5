#!/usr/bin/env bash
# Run the tests of both extensions under the address and undefined-behaviour sanitizers, and
# the pool under the thread sanitizer. Needs GCC on Linux. The installed build is left alone.
set -euo pipefail
cd "$(dirname "$0")/../../../.."
python=${1:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -r runtime/opwire runtime/opwire_speedups "$scratch/"
# With more than -Og, the checks in the unrolled kernels take many minutes to compile.
CC=gcc CFLAGS="-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
  -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers" \
  "$python" hatch_build.py "$scratch"
# Python keeps memory until it exits, which the leak checker would report.
LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
  PYTHONMALLOC=malloc PYTHONPATH=$scratch OPWIRE_SANITIZED=1 \
  "$python" -m pytest -q --capture=sys -k 'not python' tests/runtime/run/native tests/speedups

gcc -O1 -g -fsanitize=thread -pthread -I runtime/opwire/_run/csrc \
  tests/runtime/run/native/pool_test.c runtime/opwire/_run/csrc/pool.c -o "$scratch/pool_test"
"$scratch/pool_test"

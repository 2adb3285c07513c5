#!/usr/bin/env bash
# Run the native tests on the AVX-512 kernels, on a processor that has only AVX2. A copy of the
# sources gets stand-ins for those instructions. Needs GCC. The installed build is left alone.
set -euo pipefail
cd "$(dirname "$0")/../../../.."
python=${1:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -r runtime hatch_build.py "$scratch/"
stand_ins=$PWD/tests/runtime/run/native/avx512_stand_ins.h
sed -i -E "s|\"-mavx512f\"|\"-include$stand_ins\"|; s|\"-mavx512\w+\"|\"-Wno-psabi\"|g" "$scratch/hatch_build.py"
sed -i -E 's/_mm512_|_mm_(mask)/stand_in_\1/g
  s/__builtin_cpu_supports\("avx512\w+"\)/1/g
  s/__asm__\("(vpdp\w+).*"v"\((\w+)\), "v"\((\w+)\)\)/sums = stand_in_\1(sums, \2, \3)/
  s/"\+v"/"+m"/' "$scratch"/runtime/opwire/_run/csrc/*.[ch]
CC=gcc CFLAGS=-Og "$python" "$scratch/hatch_build.py"
export PYTHONPATH=$scratch/runtime
"$python" -c 'from opwire._run.csrc import engine; assert engine.instruction_sets()[0] == "avx512_vnni"'
"$python" -m pytest -q -k avx512 tests/runtime/run/native

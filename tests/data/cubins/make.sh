#!/usr/bin/env bash
# Makes the cubins and the PTX in this folder. It needs nvcc and Triton 3.6, but no GPU. The tests
# name instructions by their offsets, which `nvdisasm -gi` prints.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# Gives the files of PTX the same paths on any machine, and drops the sections that repeat them.
with_plain_paths() {
  sed -E -e '/^\s*\.section\s+\.debug_abbrev/,$d' \
    -e '/^\s*\.file/ { s|"[^"]*/site-packages/|"/venv/site-packages/|; t
                       s|"[^"]*/include/|"/usr/local/cuda/bin/../include/|; t
                       s|"[^"]*/([^/"]*)".*|"/src/\1", 1, 321| }'
}

for name in inlined second; do
  nvcc -lineinfo -arch=sm_80 -ptx -o - "$name.cu" | with_plain_paths >"$work/$name.ptx"
done
ptxas -lineinfo -arch=sm_90 "$work/inlined.ptx" -o inlined.cubin
for chip in 80 90; do
  for name in inlined second; do
    ptxas -lineinfo "-arch=sm_$chip" -c "$work/$name.ptx" -o "$work/$name.o"
  done
  (cd "$work" && nvlink "-arch=sm_$chip" inlined.o second.o -o linked.cubin)
  cp "$work/linked.cubin" "linked_$chip.cubin"
done

TRITON_CACHE_DIR=$work python3 -B - <<'END' | with_plain_paths >softmax.ptx
import triton
from softmax import softmax
from triton.backends.compiler import GPUTarget

source = triton.compiler.ASTSource(softmax, {"values": "*fp32"})
print(triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 1}).asm["ptx"])
END
ptxas -lineinfo -arch=sm_90a softmax.ptx -o softmax.cubin

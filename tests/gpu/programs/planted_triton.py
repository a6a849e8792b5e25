"""Triton kernels with one fault each, and their repaired twins (_v2). See test_planted.py.

Usage: planted_triton.py [KERNEL...]. With PLANTED_ONCE set, each kernel is launched just once,
untimed. The sizes are multiples of every block, so nothing is masked.
"""

import json
import os
import sys

import numpy as np
import torch
import triton
import triton.language as tl
import triton.testing


@triton.jit
def transpose_weights(source, target, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(1)
    column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + column * rows + row, tl.load(source + row * columns + column))


@triton.jit
def transpose_weights_v2(source, target, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    column = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tile = tl.load(source + row[:, None] * columns + column[None, :])
    tl.store(target + column[:, None] * rows + row[None, :], tl.trans(tile))


@triton.jit
def attend(q, k, v, out, tokens, scale, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    head = tl.program_id(1) * tokens * D
    dims = tl.arange(0, D)
    own = head + (tl.program_id(0) * M + tl.arange(0, M))[:, None] * D + dims[None, :]
    queries = tl.load(q + own)
    largest = tl.full([M], float("-inf"), tl.float32)
    total = tl.zeros([M], tl.float32)
    result = tl.zeros([M, D], tl.float32)
    for start in range(0, tokens, N):
        others = head + (start + tl.arange(0, N))[:, None] * D + dims[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * scale
        new_largest = tl.maximum(largest, tl.max(scores, axis=1))
        weights = tl.exp2(scores - new_largest[:, None])
        decay = tl.exp2(largest - new_largest)
        total = total * decay + tl.sum(weights, axis=1)
        result = tl.dot(weights.to(tl.float16), tl.load(v + others), result * decay[:, None])
        largest = new_largest
    tl.store(out + own, (result / total[:, None]).to(tl.float16))


@triton.jit
def flash_forward(q, k, v, out, tokens, scale, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    attend(q, k, v, out, tokens, scale, M, N, D)


@triton.jit
def flash_forward_v2(
    q, k, v, out, tokens, scale, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr
):
    attend(q, k, v, out, tokens, scale, M, N, D)


@triton.jit
def softmax_row(logits, out, row, COLUMNS: tl.constexpr):
    offsets = row * COLUMNS + tl.arange(0, COLUMNS)
    values = tl.load(logits + offsets)
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(out + offsets, weights / tl.sum(weights, axis=0))


@triton.jit
def batched_softmax(logits, out, rows_per_batch, COLUMNS: tl.constexpr):
    for row in range(rows_per_batch):
        softmax_row(logits, out, tl.program_id(0) * rows_per_batch + row, COLUMNS)


@triton.jit
def batched_softmax_v2(logits, out, COLUMNS: tl.constexpr):
    softmax_row(logits, out, tl.program_id(0), COLUMNS)


@triton.jit
def expert_histogram(experts, counts, BLOCK: tl.constexpr):
    chosen = tl.load(experts + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(counts + chosen, 1, sem="relaxed")


@triton.jit
def expert_histogram_v2(experts, counts, chunks, BLOCK: tl.constexpr, BINS: tl.constexpr):
    own = tl.zeros([BINS], tl.int32)
    for chunk in range(chunks):
        start = (tl.program_id(0) * chunks + chunk) * BLOCK
        own += tl.histogram(tl.load(experts + start + tl.arange(0, BLOCK)), BINS)
    tl.atomic_add(counts + tl.arange(0, BINS), own, sem="relaxed")


@triton.jit
def sum_bumps(points, centres, out, gamma, CENTRES: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(points + offsets)
    total = tl.zeros([BLOCK], tl.float32)
    for i in range(CENTRES):
        distance = x - tl.load(centres + i)
        total += tl.exp(-gamma * distance * distance).to(tl.float32)
    tl.store(out + offsets, total)


@triton.jit
def rbf_density(points, centres, out, gamma, CENTRES: tl.constexpr, BLOCK: tl.constexpr):
    sum_bumps(points, centres, out, gamma, CENTRES, BLOCK)


@triton.jit
def rbf_density_v2(points, centres, out, gamma, CENTRES: tl.constexpr, BLOCK: tl.constexpr):
    sum_bumps(points, centres, out, gamma, CENTRES, BLOCK)


def prepare(device="cuda"):
    """Gives a function that launches each kernel, by name."""
    rows, columns = 8192, 4096
    x = torch.rand(rows * columns, device=device)
    y = torch.empty_like(x)

    heads, tokens, size = 66, 2048, 128
    q, k, v, o = torch.randn(4, heads, tokens, size, device=device, dtype=torch.float16)
    attention = (q, k, v, o, tokens, 1.442695 / size**0.5)

    batches = 32
    routed, bins = 1 << 24, 256
    experts = torch.randint(bins, (routed,), device=device, dtype=torch.int32)
    counts = torch.zeros(bins, device=device, dtype=torch.int32)

    centres = torch.tensor(np.linspace(0, 1, 16), device=device)
    centres_v2 = centres.float()

    return {
        "transpose_weights": lambda: transpose_weights[columns // 1024, rows](
            x, y, rows, columns, BLOCK=1024
        ),
        "transpose_weights_v2": lambda: transpose_weights_v2[columns // 64, rows // 64](
            x, y, rows, columns, BLOCK=64, num_warps=8
        ),
        "flash_forward": lambda: flash_forward[tokens // 256, heads](
            *attention, M=256, N=64, D=size, num_warps=4, num_stages=3
        ),
        "flash_forward_v2": lambda: flash_forward_v2[tokens // 128, heads](
            *attention, M=128, N=64, D=size, num_warps=8, num_stages=3
        ),
        "batched_softmax": lambda: batched_softmax[(batches,)](
            x, y, rows // batches, COLUMNS=columns, num_warps=8
        ),
        "batched_softmax_v2": lambda: batched_softmax_v2[(rows,)](
            x, y, COLUMNS=columns, num_warps=8
        ),
        "expert_histogram": lambda: expert_histogram[(routed // 1024,)](
            experts, counts, BLOCK=1024
        ),
        "expert_histogram_v2": lambda: expert_histogram_v2[(routed // (8 * 2048),)](
            experts, counts, 8, BLOCK=2048, BINS=bins, num_warps=8
        ),
        "rbf_density": lambda: rbf_density[(len(x) // 512,)](
            x, centres, y, 32.0, CENTRES=len(centres), BLOCK=512
        ),
        "rbf_density_v2": lambda: rbf_density_v2[(len(x) // 512,)](
            x, centres_v2, y, 32.0, CENTRES=len(centres), BLOCK=512
        ),
    }


def main(names):
    launches = prepare()
    if unknown := set(names) - set(launches):
        sys.exit(f"no kernel is called {', '.join(sorted(unknown))}")
    milliseconds = {}
    for name in names or launches:
        if "PLANTED_ONCE" in os.environ:
            launches[name]()
            milliseconds[name] = None
        else:
            milliseconds[name] = triton.testing.do_bench(
                launches[name], warmup=5, rep=60, return_mode="median"
            )
    torch.cuda.synchronize()
    print(json.dumps(milliseconds))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Triton kernels, each with one fault or none. Arguments name those to run; the default is all."""

import sys
import types
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from triton.testing import do_bench


def softmax(x, y, row_stride, column_stride, COLUMNS: tl.constexpr):
    columns = tl.arange(0, COLUMNS)
    row = tl.load(x + tl.program_id(0) * row_stride + columns * column_stride)
    row = tl.exp(row - tl.max(row, 0))
    tl.store(y + tl.program_id(0) * COLUMNS + columns, row / tl.sum(row, 0))


def total(x, y, count, BLOCK: tl.constexpr, AT_ONCE: tl.constexpr):
    places = tl.arange(0, BLOCK)
    sums = tl.zeros([BLOCK], tl.float32)
    for first in range(tl.program_id(0) * BLOCK, count, tl.num_programs(0) * BLOCK):
        sums += tl.load(x + first + places)
    if AT_ONCE:
        tl.atomic_add(y + places * 0, sums, sem="relaxed")
    else:
        tl.store(y + tl.program_id(0), tl.sum(sums, 0))


def matmul(a, b, c, SIDE: tl.constexpr, M: tl.constexpr, N: tl.constexpr, PRECISION: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    depth = tl.arange(0, 32)
    sums = tl.zeros([M, N], tl.float32)
    for k in range(0, SIDE, 32):
        left = tl.load(a + rows * SIDE + k + depth[None, :])
        right = tl.load(b + (k + depth[:, None]) * SIDE + columns)
        sums = tl.dot(left, right, sums, input_precision=PRECISION)
    tl.store(c + rows * SIDE + columns, sums.to(c.dtype.element_ty))


def attention(q, k, v, out, TOKENS: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    head = tl.program_id(1) * TOKENS * 128
    depth = tl.arange(0, 128)[None, :]
    own = head + (tl.program_id(0) * M + tl.arange(0, M))[:, None] * 128 + depth
    query = tl.load(q + own)
    most = tl.full([M], -1e9, tl.float32)
    sums = tl.zeros([M], tl.float32)
    result = tl.zeros([M, 128], tl.float32)
    for first in range(0, TOKENS, N):
        others = head + (first + tl.arange(0, N))[:, None] * 128 + depth
        scores = tl.dot(query, tl.trans(tl.load(k + others))) * 0.1
        higher = tl.maximum(most, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        fade = tl.exp2(most - higher)
        sums = sums * fade + tl.sum(weights, 1)
        result = tl.dot(weights.to(tl.float16), tl.load(v + others), result * fade[:, None])
        most = higher
    tl.store(out + own, (result / sums[:, None]).to(tl.float16))


def launcher(
    name: str, function: Callable[..., None], grid: tuple[int, ...], *inputs: Any, **options: int
) -> Callable[[], Any]:
    """Compiles a copy of the function under that name."""
    copy = types.FunctionType(function.__code__, function.__globals__, name)
    copy.__annotations__, copy.__qualname__ = function.__annotations__, name
    kernel = triton.jit(copy, repr=lambda _: name)
    return lambda: kernel[grid](*inputs, **options)


def main() -> None:
    x, y = torch.randn(2, 1 << 26, device="cuda")
    half, out = x.half(), y.half()
    heads = (*half.view(4, -1)[:3], out, 4096)
    cases: dict[str, tuple[Any, ...]] = {
        "softmax_spills": (1, softmax, (4096,), x, y, 16384, 1, 16384),
        "softmax_few_spills": (2, softmax, (4096,), x, y, 16384, 1, 16384),
        "softmax_columns": (8, softmax, (16384,), x, y, 1, 16384, 4096),
        "softmax_good": (16, softmax, (4096,), x, y, 16384, 1, 16384),
        "sum_atomic": (4, total, (1024,), x, y, 1 << 20, 1024, True),
        "sum_few_blocks": (4, total, (8,), x, y, 1 << 26, 1024, False),
        "sum_good": (4, total, (4096,), x, y, 1 << 26, 4096, False),
        "matmul_spills": (4, matmul, (16, 16), half, half, out, 4096, 256, 256, "tf32"),
        "matmul_ieee": (8, matmul, (32, 32), x, x, y, 4096, 128, 128, "ieee"),
        "matmul_good": (8, matmul, (32, 16), half, half, out, 4096, 128, 256, "tf32"),
        "attention_spills": (4, attention, (16, 32), *heads, 256, 64),
        "attention_good": (8, attention, (32, 32), *heads, 128, 64),
    }
    for name in sys.argv[1:] or cases:
        warps, *arguments = cases[name]
        launch = launcher(name, *arguments, num_warps=warps)
        spills = launch().n_spills
        print(f"{name} {do_bench(launch, warmup=5, rep=60):.4f} ms {4 * spills} local", flush=True)


if __name__ == "__main__":
    main()

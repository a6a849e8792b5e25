"""A Triton kernel that spends its time in tl.max and tl.sum, which are in Triton's standard.py."""

import time

import torch
import triton
import triton.language as tl


@triton.jit
def total(row):
    return tl.sum(row, axis=0)


@triton.jit
def normalise(rows, rounds, WIDTH: tl.constexpr):
    at = rows + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(at)
    for _ in range(rounds):
        largest = tl.max(row, axis=0)
        row = row - largest
        row = row - total(row) * (1.0 / WIDTH)
    tl.store(at, row)


def main():
    rows = torch.rand(2048, 128, device="cuda")
    normalise[(len(rows),)](rows, 1000, 128)
    end = time.monotonic() + 2
    while time.monotonic() < end:
        normalise[(len(rows),)](rows, 1000, 128)
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()

import triton
import triton.language as tl


@triton.jit
def total(values):
    return tl.sum(values, axis=0)

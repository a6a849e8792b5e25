import triton
import triton.language as tl
from helpers import total


@triton.jit
def softmax(values):
    at = values + tl.arange(0, 32)
    row = tl.load(at)
    largest = tl.max(row, axis=0)
    powers = tl.exp(row - largest)
    tl.store(at, powers * total(powers))

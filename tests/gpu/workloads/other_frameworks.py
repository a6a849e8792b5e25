"""JAX, CuPy and Triton programs for the hardware tests. They know nothing of utilyze.

Usage: other_frameworks.py jax|cupy|triton STEPS. Prints one line of JSON.
"""

import json
import os
import sys


def run_jax(steps: int) -> float:
    # Autotuning would pick other kernels from run to run, and `exact` cannot see into graphs.
    os.environ["XLA_FLAGS"] = (
        "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false "
        "--xla_gpu_enable_command_buffer="
    )
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp
    import numpy as np

    random = np.random.default_rng(0)
    shapes = [(1024, 4096), (4096, 2048), (2048, 1024)]
    weights = [jnp.asarray(random.normal(0, 0.02, shape).astype("float32")) for shape in shapes]
    inputs = jnp.asarray(random.normal(0, 1, (8192, 1024)).astype("float32"))

    def loss(layers, x):
        target = x
        for layer in layers:
            x = jax.nn.standardize(jax.nn.gelu(x @ layer))
        return jnp.mean((jax.nn.softmax(x) - target) ** 2)

    @jax.jit
    def step(layers, x):
        value, slopes = jax.value_and_grad(loss)(layers, x)
        return value, [w - 0.01 * slope for w, slope in zip(layers, slopes, strict=True)]

    for _ in range(steps):
        value, weights = step(weights, inputs)
    return float(value)


def run_cupy(steps: int) -> float:
    import cupy

    grid = cupy.linspace(0, 1, 2048 * 2048, dtype=cupy.float64).reshape(2048, 2048)
    for _ in range(steps):
        grid = (cupy.roll(grid, 1, 0) + cupy.sin(grid)) / 2
        product = grid @ grid
    return float(product.sum())


def run_triton(steps: int) -> float:
    import torch
    import triton
    import triton.language

    # Triton looks a kernel's names up among the module's globals.
    global tl
    tl = triton.language

    @triton.jit
    def add_one(values):
        at = values + tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(at, tl.load(at) + 1)

    values = torch.zeros(1 << 24, device="cuda")
    for _ in range(steps):
        add_one[(values.numel() // 1024,)](values)
    return values.mean().item()


if __name__ == "__main__":
    run = {"jax": run_jax, "cupy": run_cupy, "triton": run_triton}[sys.argv[1]]
    print(json.dumps({"result": run(int(sys.argv[2]))}))

"""JAX, CuPy and Triton programs for the hardware tests. They know nothing of utilyze.

Usage: other_frameworks.py WORKLOAD STEPS. Prints one line of JSON.
"""

import json
import os
import sys


def configure_jax() -> None:
    # Autotuning would pick other kernels from run to run, and `exact` cannot see into graphs.
    os.environ["XLA_FLAGS"] = (
        "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false "
        "--xla_gpu_enable_command_buffer="
    )
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def run_jax(steps: int) -> float:
    configure_jax()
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


def run_jax_attention(steps: int) -> float:
    configure_jax()
    import jax
    import jax.numpy as jnp
    import numpy as np

    random = np.random.default_rng(0)
    shapes = [(512, 1536), (512, 2048), (2048, 512)]
    weights = [jnp.asarray(random.normal(0, 0.03, shape), jnp.bfloat16) for shape in shapes]
    inputs = jnp.asarray(random.normal(0, 1, (24, 768, 512)), jnp.bfloat16)

    def loss(layers, x):
        for _ in range(3):
            q, k, v = jnp.split((jax.nn.standardize(x) @ layers[0]).reshape(24, 768, 8, 192), 3, -1)
            scores = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8)
            x += jnp.einsum("bhqk,bkhd->bqhd", scores, v).reshape(x.shape)
            x += jax.nn.silu(x @ layers[1]) @ layers[2]
        return jnp.mean(x.astype(jnp.float32) ** 2)

    step = jax.jit(jax.value_and_grad(loss))
    for _ in range(steps):
        value, _ = step(weights, inputs)
    return float(value)


def run_spectral(steps: int) -> float:
    """Diffusion by FFT and by stencil, with statistics of the field."""
    import cupy

    field = cupy.sin(cupy.arange(3072 * 3072, dtype=cupy.float32)).reshape(3072, 3072)
    damping = cupy.exp(-cupy.linspace(0, 1, 1537, dtype=cupy.float32))
    for _ in range(steps):
        field = cupy.fft.irfft2(cupy.fft.rfft2(field) * damping)
        field[1:-1] += 0.1 * (field[2:] + field[:-2] - 2 * field[1:-1])
        field /= cupy.abs(field).max(axis=1, keepdims=True) + 0.1
        totals = cupy.cumsum(field)
    return float(totals[-1])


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
    run = {
        "jax": run_jax,
        "jax_attention": run_jax_attention,
        "cupy": run_cupy,
        "spectral": run_spectral,
        "triton": run_triton,
    }[sys.argv[1]]
    print(json.dumps({"result": run(int(sys.argv[2]))}))

"""Trains a convolutional autoencoder in JAX, and tests it after each epoch."""

import jax
import jax.numpy as jnp
import numpy as np
from laps import Laps, answer


def reconstruct(filters, images):
    for kernel in filters:
        images = jax.nn.gelu(jax.lax.conv(images, kernel, (1, 1), "SAME"))
    return images


@jax.jit
def error(filters, images):
    return jnp.square(reconstruct(filters, images) - images).mean()


@jax.jit
def update(filters, speeds, images):
    loss, slopes = jax.value_and_grad(error)(filters, images)
    speeds = jax.tree.map(lambda speed, slope: 0.9 * speed + slope, speeds, slopes)
    return jax.tree.map(lambda kernel, speed: kernel - 1e-3 * speed, filters, speeds), speeds, loss


chance = np.random.default_rng(0)
widths = [(64, 3), (64, 64), (16, 64), (64, 16), (3, 64)]
filters = [jnp.asarray(chance.normal(0, 0.05, (*pair, 3, 3)), jnp.float32) for pair in widths]
speeds = jax.tree.map(jnp.zeros_like, filters)
data = chance.random((36, 128, 3, 64, 64), np.float32)
steps = Laps()
for _ in range(5):
    for images in data[:30]:
        steps.mark()
        filters, speeds, loss = update(filters, speeds, images)
        float(loss)
    steps.pause()
    np.mean([error(filters, images) for images in data[30:]])
answer(step=steps)

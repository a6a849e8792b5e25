"""Programs whose steps the report must find. None of them uses NVTX.

Usage: loops.py NAME. Prints one line of JSON with the passes of each loop, in milliseconds, as the
program timed them.
"""

import itertools
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Times = dict[str, list[float]]


class Stopwatch:
    """Times a loop with CUDA events, so that the host does not wait for the GPU."""

    def __init__(self) -> None:
        self.events: list[Any] = []

    def mark(self) -> None:
        self.events.append(torch.cuda.Event(enable_timing=True))
        self.events[-1].record()

    def lengths_ms(self) -> list[float]:
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in itertools.pairwise(self.events)]


def llama(layers: int = 6, width: int = 1024) -> Any:
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // 128,
        vocab_size=16_000,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config).bfloat16()


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(16_000, (batch, length)).cuda()


def convnet() -> Times:
    """With cuDNN's autotuning, an evaluation every 15 steps, and one checkpoint."""
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet18().cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    images = torch.randn(128, 3, 224, 224).pin_memory()
    labels = torch.randint(1000, (128,)).pin_memory()
    steps = Stopwatch()
    for step in range(1, 41):
        steps.mark()
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            outputs = model(images.cuda(non_blocking=True))
        functional.cross_entropy(outputs, labels.cuda(non_blocking=True)).backward()
        optimiser.step()
        if step % 15 == 0:
            with torch.no_grad():
                for _ in range(4):
                    model.eval()(images.cuda()).argmax(1).cpu()
            model.train()
        if step == 22:
            with tempfile.TemporaryFile() as file:
                torch.save([model.state_dict(), optimiser.state_dict()], file)
    return {"optimiser_step": steps.lengths_ms()}


def train(batches: list[list[tuple[int, int]]]) -> Times:
    model = llama()
    optimiser = torch.optim.AdamW(model.parameters())
    steps = Stopwatch()
    for micro_batches in batches:
        steps.mark()
        for shape in micro_batches:
            inputs = tokens(*shape)
            model(inputs, labels=inputs).loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    return {"optimiser_step": steps.lengths_ms()}


def accumulation() -> Times:
    return train([[(16, 1024)] * 4] * 10)


def variable_lengths() -> Times:
    lengths = random.Random(1)
    return train([[(16, lengths.randrange(600, 1600))] for _ in range(40)])


def serving() -> Times:
    """Requests of any length, with any number of tokens."""
    model = llama().eval()
    sizes = random.Random(2)
    requests = Stopwatch()
    for _ in range(10):
        requests.mark()
        count = sizes.randrange(10, 30)
        prompt = tokens(1, sizes.randrange(200, 1500))
        model.generate(prompt, min_new_tokens=count, max_new_tokens=count, pad_token_id=0)
    return {"request": requests.lengths_ms()}


def inference() -> Times:
    model = llama().eval()
    batches = Stopwatch()
    with torch.no_grad():
        for _ in range(20):
            batches.mark()
            model(tokens(16, 1024)).logits.float().logsumexp(-1).sum().item()
    return {"step": batches.lengths_ms()}


def one_pass() -> Times:
    """Its layers repeat, but it has no steps."""
    with torch.no_grad():
        llama(layers=24).eval()(tokens(4, 512)).logits.sum().item()
    return {}


def two_optimisers() -> Times:
    """A generator and a discriminator take turns, with a second stream that loads the data."""

    def network() -> nn.Module:
        layers = [part for _ in range(4) for part in (nn.Linear(4096, 4096), nn.ReLU())]
        return nn.Sequential(*layers).cuda().bfloat16()

    generator, discriminator = network(), network()
    optimisers = [torch.optim.Adam(each.parameters()) for each in (generator, discriminator)]
    loader = torch.cuda.Stream()
    steps = Stopwatch()
    for _ in range(25):
        steps.mark()
        with torch.cuda.stream(loader):
            real = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)
        fake = generator(torch.rand_like(real))
        torch.cuda.current_stream().wait_stream(loader)
        (discriminator(fake.detach()).mean() - discriminator(real).mean()).backward()
        optimisers[1].step()
        (-discriminator(fake).mean()).backward()
        optimisers[0].step()
        for optimiser in optimisers:
            optimiser.zero_grad()
    return {"optimiser_step": steps.lengths_ms()}


def recurrent() -> Times:
    """An LSTM that is stepped by hand, so each step holds a long inner loop."""
    cell, head = nn.LSTMCell(1024, 1024).cuda(), nn.Linear(1024, 10).cuda()
    optimiser = torch.optim.RMSprop([*cell.parameters(), *head.parameters()])
    steps = Stopwatch()
    for _ in range(20):
        steps.mark()
        state = None
        for inputs in torch.randn(32, 2048, 1024, device="cuda"):
            state = cell(inputs, state)
        head(state[0]).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    return {"optimiser_step": steps.lengths_ms()}


def denoising() -> Times:
    """Images of 12 passes each through a small convolutional network, with no optimiser."""
    parts = [(nn.Conv2d(64, 64, 3, padding=1), nn.GroupNorm(8, 64), nn.SiLU()) for _ in range(5)]
    network = nn.Sequential(*itertools.chain(*parts)).cuda().half()
    images, passes = Stopwatch(), Stopwatch()
    with torch.no_grad():
        for _ in range(8):
            images.mark()
            x = torch.randn(16, 64, 256, 256, device="cuda", dtype=torch.half)
            for _ in range(12):
                passes.mark()
                x = x - 0.1 * network(x)
            x.clamp(0, 1)[0, :3].cpu()
    return {"step": passes.lengths_ms(), "round": images.lengths_ms()}


def host_bound(extra_host_s: float = 0) -> Times:
    """A model so small that the GPU mostly waits for Python."""
    model = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 2
    ).cuda()
    optimiser = torch.optim.Adam(model.parameters())
    inputs = torch.randn(8, 16, 64, device="cuda")
    steps = Stopwatch()
    for _ in range(150):
        steps.mark()
        optimiser.zero_grad()
        model(inputs).square().mean().backward()
        optimiser.step()
        until = time.perf_counter() + extra_host_s
        while time.perf_counter() < until:
            pass
    return {"optimiser_step": steps.lengths_ms()}


def jax_training() -> Times:
    import jax
    import jax.numpy as jnp

    def loss(weights: list[Any], x: Any) -> Any:
        for matrix in weights:
            x = jax.nn.gelu(x @ matrix)
        return jnp.mean(x.astype(jnp.float32) ** 2)

    @jax.jit
    def step(weights: list[Any], x: Any) -> list[Any]:
        return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights, x), strict=True)]

    weights = [jnp.full((4096, 4096), 1e-3, jnp.bfloat16)] * 8
    x = jnp.ones((8192, 4096), jnp.bfloat16)
    starts = []
    for _ in range(40):
        starts.append(time.perf_counter())
        weights = jax.block_until_ready(step(weights, x))
    return {"step": [1e3 * (b - a) for a, b in itertools.pairwise(starts)]}


PROGRAMS: dict[str, Callable[[], Times]] = {
    "convnet": convnet,
    "accumulation": accumulation,
    "variable_lengths": variable_lengths,
    "serving": serving,
    "inference": inference,
    "one_pass": one_pass,
    "two_optimisers": two_optimisers,
    "recurrent": recurrent,
    "denoising": denoising,
    "host_bound": host_bound,
    "host_bound_slower": lambda: host_bound(0.006),
    "jax": jax_training,
}


def main(arguments: list[str]) -> None:
    print(json.dumps({"times_ms": PROGRAMS[arguments[0]]()}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

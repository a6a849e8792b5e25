"""Ordinary PyTorch programs for the hardware tests and benchmarks. They know nothing of utilyze.

Usage: torch_workloads.py WORKLOAD STEPS [--profiler TRACE]. Prints one line of JSON.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.cuda import nvtx

Step = Callable[[], torch.Tensor]
WARM_UP_STEPS = 3
VOCABULARY = 50304


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor, past: torch.Tensor | None = None) -> torch.Tensor:
        batch, length, width = x.shape
        q, k, v = self.qkv(self.norms[0](x)).view(batch, length, 3, -1, 64).permute(2, 0, 3, 1, 4)
        if past is not None:
            k, v = torch.cat([past, k], 2), torch.cat([past, v], 2)
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=past is None)
        x = x + self.mix(heads.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norms[1](x))


class Transformer(nn.Module):
    """The size of GPT-2 small, by default."""

    def __init__(self, layers: int = 12, width: int = 768) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, tokens: torch.Tensor, past: torch.Tensor | None = None) -> torch.Tensor:
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x, past)
        return self.head(self.norm(x))


def trainer(model: nn.Module, inputs: torch.Tensor, targets: torch.Tensor) -> Step:
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    torch.set_default_device("cpu")  # Where the optimiser keeps its step counts.

    def step() -> torch.Tensor:
        with nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(model(inputs).flatten(0, -2), targets.flatten())
        optimiser.zero_grad()
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("optimiser"):
            optimiser.step()
        return loss.detach()

    return step


def train(batch: int = 8) -> Step:
    tokens = torch.randint(VOCABULARY, (batch, 1025))
    return trainer(Transformer(), tokens[:, :-1], tokens[:, 1:])


def train_large() -> Step:
    """Enough work a step that the GPU sets the pace, even behind a slow CPU."""
    return train(32)


def decode() -> Step:
    model = Transformer().bfloat16()
    past = torch.randn(1, 12, 256, 64, dtype=torch.bfloat16)
    token = torch.zeros(1, 1, dtype=torch.long)
    return torch.no_grad()(lambda: model(token, past).argmax(-1))


def prefill() -> Step:
    """Three layers of a 7B model's width. Each step has the next of 150 lengths."""
    model = nn.Sequential(*(Block(4096) for _ in range(3))).bfloat16()
    inputs = torch.randn(1, 2048, 4096, dtype=torch.bfloat16)
    lengths = itertools.cycle(random.Random(0).sample(range(32, 2048), 150))
    return torch.no_grad()(lambda: model(inputs[:, : next(lengths)]))


def batches_of_tokens(count: int, most: int) -> Iterator[torch.Tensor]:
    """That many sizes, in turns."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles for every size.
    tokens = torch.randint(32000, (8, most))
    draw = random.Random(count)
    sizes = [(draw.randint(1, 8), draw.randint(16, most)) for _ in range(count)]
    return itertools.cycle([tokens[:batch, :length].contiguous() for batch, length in sizes])


def chat() -> Step:
    """Two layers of a Llama, on batches of 200 sizes."""
    from transformers import LlamaConfig, LlamaModel

    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16}
    model = LlamaModel(LlamaConfig(num_hidden_layers=2, **sizes)).bfloat16()
    batches = batches_of_tokens(200, 1024)
    return torch.no_grad()(lambda: model(next(batches), use_cache=False).last_hidden_state)


def sentences() -> Step:
    """Two layers of a BERT, on batches of 500 sizes."""
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    config = BertConfig(
        vocab_size=32000, num_hidden_layers=2, max_position_embeddings=2048, **sizes
    )
    model = BertModel(config, add_pooling_layer=False).half().eval()
    batches = batches_of_tokens(500, 2048)
    return torch.no_grad()(lambda: model(next(batches)).last_hidden_state)


def scoring() -> Step:
    """Two layers of a GPT-2, on batches of 700 sizes."""
    from transformers import GPT2Config, GPT2Model

    model = GPT2Model(GPT2Config(n_layer=2, n_embd=1280, n_head=20)).bfloat16().eval()
    batches = batches_of_tokens(700, 1024)
    return torch.no_grad()(lambda: model(next(batches), use_cache=False).last_hidden_state)


def finetune() -> Step:
    """Trains two layers on batches of 80 sizes."""
    model = Transformer(2, 1024).bfloat16()
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    batches = batches_of_tokens(80, 1024)

    def step() -> torch.Tensor:
        tokens = next(batches)
        loss = F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def classifier(name: str, batch: int) -> Step:
    from torchvision.models import get_model

    images = torch.randn(batch, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    model = get_model(name).to(memory_format=torch.channels_last)
    return trainer(model, images, torch.randint(1000, (batch,)))


def convnet() -> Step:
    return classifier("resnet50", 64)


def vit() -> Step:
    return classifier("vit_b_16", 48)


def mobilenet() -> Step:
    return classifier("mobilenet_v2", 128)


def convnext() -> Step:
    return classifier("convnext_tiny", 48)


def lstm() -> Step:
    layers = nn.LSTM(1024, 1024, 2)
    inputs = torch.randn(48, 256, 1024)

    def step() -> torch.Tensor:
        loss = layers(inputs)[0].square().mean()
        loss.backward()
        return loss.detach()

    return step


def recommender() -> Step:
    """Scattered reads and writes of a large table, before a small network."""
    model = nn.Sequential(
        nn.EmbeddingBag(2_000_000, 128),
        nn.Linear(128, 1024),
        nn.ReLU(),
        nn.Linear(1024, 512),
        nn.ReLU(),
        nn.Linear(512, 100),
    )
    return trainer(model, torch.randint(2_000_000, (32768, 24)), torch.randint(100, (32768,)))


def side_by_side(jobs: list[Step], rounds: int) -> Step:
    """Each job on a stream of its own."""
    lanes = [torch.cuda.Stream() for _ in jobs]
    torch.cuda.synchronize()

    @torch.no_grad()
    def step() -> torch.Tensor:
        for _ in range(rounds):
            for lane, job in zip(lanes, jobs, strict=True):
                with torch.cuda.stream(lane):
                    result = job()
        torch.cuda.synchronize()
        return result

    return step


def streams() -> Step:
    """A GEMM, a bandwidth-bound kernel and small reductions."""
    square = torch.randn(4096, 4096, dtype=torch.bfloat16)
    large = torch.randn(1 << 26)
    narrow = torch.randn(24, 1 << 16)
    jobs = [lambda: square @ square, lambda: large * 2, lambda: narrow.softmax(1).cumsum(1)]
    return side_by_side(jobs, 8)


def two_models() -> Step:
    from torchvision.models import resnet18

    vision, images = resnet18().half().eval(), torch.randn(256, 3, 224, 224).half()
    text, tokens = Transformer(6).bfloat16(), torch.randint(VOCABULARY, (16, 1024))
    return side_by_side([lambda: vision(images), lambda: text(tokens)], 2)


def four_streams() -> Step:
    """A sort, an FP32 GEMM, a convolution, and kernels that fill a third of the SMs."""
    keys, square, rows = torch.randn(1 << 22), torch.randn(2048, 2048), torch.randn(44, 1 << 17)
    images, filters = torch.randn(32, 64, 112, 112).half(), torch.randn(64, 64, 3, 3).half()
    jobs = [
        lambda: keys.sort().values,
        lambda: square @ square,
        lambda: F.conv2d(images, filters).relu(),
        lambda: F.layer_norm(rows, rows.shape[1:]).log_softmax(1),
    ]
    return side_by_side(jobs, 6)


def compiled() -> Step:
    layers = nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.LayerNorm(1024))
    inputs = torch.randn(4096, 1024)
    model = torch.compile(layers)
    return torch.no_grad()(lambda: model(inputs))


def graphed() -> Step:
    step = decode()
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    return replay


def loader() -> Step:
    """Forks its DataLoader workers anew in each step, after CUDA has started."""
    layer = nn.Linear(256, 256)
    torch.set_default_device("cpu")
    batches = torch.utils.data.DataLoader(
        torch.randn(512, 256), 64, num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    return lambda: torch.stack([layer(batch.cuda()).sum() for batch in batches]).detach()


WORKLOADS = {
    make.__name__: make
    for make in (
        *(train, train_large, decode, convnet, vit, mobilenet, convnext, lstm, recommender),
        *(
            prefill,
            chat,
            sentences,
            scoring,
            finetune,
            streams,
            two_models,
            four_streams,
            compiled,
            graphed,
            loader,
        ),
    )
}


def thread_seconds(prefix: str) -> float:
    """The CPU time so far of this process's threads whose name begins with `prefix`."""
    total = 0
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            if (task / "comm").read_text().startswith(prefix):
                total += sum(map(int, (task / "stat").read_text().rsplit(")")[1].split()[11:13]))
    return total / os.sysconf("SC_CLK_TCK")


def run(name: str, steps: int) -> dict[str, float]:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    step = WORKLOADS[name]()
    for _ in range(WARM_UP_STEPS):
        result = step()
    torch.cuda.synchronize()
    times = []
    cpu_before = thread_seconds("utilyze")
    for _ in range(steps):
        start = time.perf_counter()
        with nvtx.range("step"):
            result = step()
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "ms": statistics.mean(times) * 1e3,
        "result": result.float().mean().item(),
        "thread_pct": (thread_seconds("utilyze") - cpu_before) / sum(times) * 100,
        "host_mb": resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
    }


def run_under_profiler(name: str, steps: int, trace: Path) -> dict[str, float]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        outcome = run(name, steps)
    profiler.export_chrome_trace(str(trace))
    events = json.loads(trace.read_text())["traceEvents"]
    return outcome | {"kernels": sum(event.get("cat") == "kernel" for event in events)}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("steps", type=int)
    parser.add_argument("--profiler", type=Path, help="run under torch.profiler, tracing to here")
    arguments = parser.parse_args(argv)
    if arguments.profiler is None:
        outcome = run(arguments.workload, arguments.steps)
    else:
        outcome = run_under_profiler(arguments.workload, arguments.steps, arguments.profiler)
    print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main()

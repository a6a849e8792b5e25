"""PyTorch programs that run for as long as they are told to. They know nothing of utilyze.

Usage: long_running.py WORKLOAD. Each line of input is a number of seconds to work for, and is
answered by a line of JSON. The line "profile" runs ten steps under torch.profiler instead.
"""

import json
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from workloads.torch_workloads import Block, Step, decode, loader, train

TOKENS_QUEUED = 8


def training() -> Step:
    """Small enough for eight copies on one GPU, and wide enough that the GPU sets the pace."""
    model = nn.Sequential(*(Block(1536) for _ in range(6)))
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    inputs = torch.randn(12, 1024, 1536)

    def step() -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(inputs).float().square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def graph_of_7b(tokens: int) -> Step:
    """The 32 layers of a 7B Llama. They reuse four sets of weights, each far larger than L2."""
    width, inner, dtype = 4096, 11008, torch.bfloat16
    shapes = [(3 * width, width), (width, width), (inner, width), (inner, width), (width, inner)]
    sets = [[torch.randn(shape, dtype=dtype) / 200 for shape in shapes] for _ in range(4)]
    keys, values = torch.randn(2, 1, 32, 512, 128, dtype=dtype)
    turn, scale = torch.rand(128, dtype=dtype), torch.ones(width, dtype=dtype)
    first = torch.randn(1, width, dtype=dtype)

    def norm(x: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        return scale * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(dtype)

    def rotate(x: torch.Tensor) -> torch.Tensor:
        return x * turn + torch.cat([-x[..., 64:], x[..., :64]], -1) * turn

    def token() -> torch.Tensor:
        x = first
        for qkv, mix, gate, up, down in sets * 8:
            q, k, v = F.linear(norm(x), qkv).view(3, 1, 32, 1, 128)
            keys[:, :, -1:], values[:, :, -1:] = rotate(k), v
            x = x + F.linear(
                F.scaled_dot_product_attention(rotate(q), keys, values).view(1, -1), mix
            )
            normed = norm(x)
            x = x + F.linear(F.silu(F.linear(normed, gate)) * F.linear(normed, up), down)
        return x.argmax()

    token()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = token()

    def step(_weights: object = token) -> torch.Tensor:  # The graph does not keep them alive.
        for _ in range(tokens):
            graph.replay()
        return result

    return step


def decoding_beside_graph(quiet_s: float) -> Step:
    """Eager decoding that, once `quiet_s` have passed, replays a small graph for each token."""
    token, total = decode(), torch.zeros(256)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total += 1
    quiet_until = time.monotonic() + quiet_s

    def step(_total: object = total) -> torch.Tensor:
        if time.monotonic() >= quiet_until:
            graph.replay()
        return token()

    return step


def crowd() -> Step:
    """Training beside DataLoader workers and 16 threads that launch and check their own sums."""
    learn = train(1)
    torch.set_default_device("cuda")
    load = loader()
    wrong: list[float] = []

    def count() -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            while True:
                total = torch.zeros(256, device="cuda")
                for _ in range(20):
                    total += 1
                if (found := total.sum().item()) != 20 * 256:
                    wrong.append(found)
                time.sleep(0.02)

    for _ in range(16):
        threading.Thread(target=count, daemon=True).start()
    loaded = load().sum().item()
    steps = 0

    def step() -> torch.Tensor:
        nonlocal steps
        steps += 1
        if wrong or (steps % 10 == 0 and load().sum().item() != loaded):
            raise AssertionError("a result has changed")
        return learn()

    return step


def experts() -> Step:
    """A mixture of experts that loops over them, and waits for each one's rows."""
    router = nn.Linear(512, 16)
    layers = nn.ModuleList(nn.Sequential(nn.Linear(512, 512), nn.SiLU()) for _ in range(16))
    optimiser = torch.optim.AdamW([*router.parameters(), *layers.parameters()], fused=True)
    inputs = torch.randn(2048, 512)

    def step() -> torch.Tensor:
        weights, chosen = router(inputs).softmax(-1).topk(2)
        mixed = torch.zeros_like(inputs)
        for number, layer in enumerate(layers):
            rows, places = torch.where(chosen == number)
            mixed.index_add_(0, rows, layer(inputs[rows]) * weights[rows, places, None])
        optimiser.zero_grad()
        (loss := mixed.square().mean()).backward()
        optimiser.step()
        return loss.detach()

    return step


def vision(name: str, batch: int, learns: bool) -> Step:
    from torchvision.models import get_model

    model = get_model(name).bfloat16().to(memory_format=torch.channels_last).train(learns)
    images = torch.randn(batch, 3, 224, 224).bfloat16().to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step() -> torch.Tensor:
        with torch.set_grad_enabled(learns):
            loss = model(images).float().square().mean()
        if learns:
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.detach()

    return step


def language(batch: int, length: int, learns: bool) -> Step:
    """A Llama of Hugging Face's, whose stacks are deep."""
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=16_000,
        hidden_size=1024,
        intermediate_size=4096,
        num_hidden_layers=6,
        num_attention_heads=8,
    )
    model = transformers.LlamaForCausalLM(config).bfloat16()
    tokens = torch.randint(16_000, (batch, length))
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)

    def step() -> torch.Tensor:
        with torch.set_grad_enabled(learns):
            loss = model(tokens, labels=tokens).loss
        if learns:
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.detach()

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    "training": training,
    "graph_queued": lambda: graph_of_7b(TOKENS_QUEUED),
    "graph_waiting": lambda: graph_of_7b(1),
    "decoding": decode,
    "decoding_beside_graph": lambda: decoding_beside_graph(0),
    "decoding_then_graph": lambda: decoding_beside_graph(9),
    "crowd": crowd,
    "experts": experts,
    "resnet_inference": lambda: vision("resnet50", 4, False),
    "resnet_training": lambda: vision("resnet50", 192, True),
    "llama_small": lambda: language(2, 128, True),
    "llama_inference": lambda: language(32, 1024, False),
    "mobilenet_small": lambda: vision("mobilenet_v2", 8, True),
}


def work(step: Step, seconds: float, results: list[float]) -> dict[str, object]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        results.append(step().item())
        times.append(time.perf_counter() - start)
    free, total = torch.cuda.mem_get_info()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "ms": statistics.mean(times) * 1e3,
        "median_ms": statistics.median(times) * 1e3,
        "host_mb": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        "device_mb": (total - free) / 1e6,
        "results": results if seconds == 0 else [],
        "pid": os.getpid(),
    }


def kernels_seen_by_torch(step: Step) -> int:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(10):
            step().item()
    return sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events())


def main(arguments: list[str]) -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    step = WORKLOADS[arguments[0]]()
    if arguments[1:] == ["--profiler"]:
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]).start()
    results: list[float] = []
    while line := os.read(0, 100).decode():
        if line.strip() == "profile":
            answer: dict[str, object] = {"kernels": kernels_seen_by_torch(step)}
        else:
            answer = work(step, float(line), results)
        os.write(1, json.dumps(answer).encode() + b"\n")


if __name__ == "__main__":
    main(sys.argv[1:])

"""What lines, layers and operators add to a Llama, and to its trace. Needs a GPU and transformers.

Each figure is a ratio to the same round of a bare process. Operators are watched only now and then,
so the ratio of the totals is given beside the median.
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import LIBRARY, injected, report
from turns import Players, pin, take_turns

Workload = Callable[[], Callable[[], object]]


def llama(layers: int, width: int) -> Any:
    import torch
    import transformers

    settings = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=16,
        num_key_value_heads=4,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(settings).bfloat16()


def decoding() -> Callable[[], object]:
    import torch

    model, prompt = llama(16, 1024).eval(), torch.ones(1, 64, dtype=torch.long, device="cuda")

    def tokens() -> Iterator[int]:
        while True:
            given, cache = prompt, None
            for _ in range(100):
                with torch.no_grad():
                    result = model(given, past_key_values=cache, use_cache=True)
                given, cache = result.logits[:, -1:].argmax(-1), result.past_key_values
                yield int(given.item())

    return partial(next, tokens())


def training() -> Callable[[], object]:
    import torch

    model, tokens = llama(8, 2048), torch.randint(32_000, (8, 2048), device="cuda")
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> float:
        loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return float(loss.item())

    return step


def serve_turns(workload: Workload, profiles: bool) -> None:
    import torch

    turn = workload()
    turn()
    pin(threading.get_native_id())
    while os.read(0, 1):
        profiler = partial(torch.profiler.profile, record_shapes=True, with_stack=True)
        with profiler() if profiles else contextlib.nullcontext():
            start = time.perf_counter()
            turn()
            torch.cuda.synchronize()
            elapsed = time.perf_counter() - start
        os.write(1, f"{elapsed}\n".encode())


def print_ratios(times: dict[str, list[float]]) -> None:
    bare = times.pop("bare")
    for name, own in times.items():
        low, middle, high = statistics.quantiles(
            100 * (a / b - 1) for a, b in zip(own, bare, strict=True)
        )
        total = 100 * (sum(own) / sum(bare) - 1)
        print(f"  {name:22} {middle:+.1f}% ({low:+.1f} to {high:+.1f}), total {total:+.1f}%")
    print(f"  a bare turn takes {1e3 * statistics.median(bare):.1f} ms", flush=True)


def measure(workload: Workload, rounds: int, profiler_rounds: int, folder: Path) -> None:
    states = {
        "neither": {"stacks": "off"},
        "control": {"stacks": "off"},
        "lines": {"stacks": "on", "operators": "off"},
        "lines and operators": {"stacks": "on"},
    }
    print(workload.__name__)
    serve = partial(serve_turns, workload, False)
    with Players() as players:
        turns = {"bare": players.python({}, serve)}
        for name, settings in states.items():
            variables = injected(folder / name, counters="off", log="error", **settings)
            turns[name] = players.python(variables | {"NVTX_INJECTION64_PATH": LIBRARY}, serve)
        print_ratios(take_turns(turns, rounds))
        if profiler_rounds:
            profiler = players.python({}, partial(serve_turns, workload, True))
            pair = {"bare": turns["bare"], "torch.profiler": profiler}
            print_ratios(take_turns(pair, profiler_rounds))
    for name in states:
        kernels = report(folder / name)["devices"][0]["kernel_count"]
        print(f"  {name}: {(folder / name).stat().st_size / kernels:.2f} bytes a kernel")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000, help="training has one in 25")
    parser.add_argument("--profiler-rounds", type=int, default=20)
    parser.add_argument("--only", choices=["decoding", "training"])
    options = parser.parse_args()
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # An import must not start CUDA.
    from transformers import LlamaForCausalLM  # noqa: F401

    for workload, rounds in ((decoding, options.rounds), (training, options.rounds // 25)):
        if options.only in (None, workload.__name__):
            with tempfile.TemporaryDirectory() as folder:
                profiler_rounds = options.profiler_rounds if workload is decoding else 0
                measure(workload, rounds, profiler_rounds, Path(folder))


if __name__ == "__main__":
    main()

"""What stacks add to a launch, and to the trace. Needs a GPU and PyTorch.

Each figure is the median of the differences, round by round. A second process in the reference
state is the control.
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

from harness import injected, program, report
from turns import Players, Turn, pin, take_turns

LAUNCHES = 10_000


def serve_turns(depth: int, profiler: bool | None) -> None:
    """`profiler` is torch.profiler's with_stack, or None to do without it."""
    import torch

    layer = torch.nn.ReLU(inplace=True)
    tensor = torch.ones(1, device="cuda")

    def launch(levels: int) -> None:
        if levels > 1:
            launch(levels - 1)
        else:
            for _ in range(LAUNCHES):
                layer(tensor)

    launch(1)
    pin(threading.get_native_id())
    while os.read(0, 1):
        session = (
            contextlib.nullcontext()
            if profiler is None
            else torch.profiler.profile(with_stack=profiler)
        )
        with session:
            start = time.perf_counter()
            launch(depth)
            torch.cuda.synchronize()
            elapsed = time.perf_counter() - start
        os.write(1, f"{1e6 * elapsed / LAUNCHES}\n".encode())


def compare(title: str, turns: dict[str, Turn], rounds: int) -> None:
    """The first state is the reference."""
    times = take_turns(turns, rounds)
    reference = next(iter(times.values()))
    print(f"{title}: {statistics.median(reference):.2f} us a launch with {next(iter(times))}")
    for name, own in list(times.items())[1:]:
        low, middle, high = statistics.quantiles(a - b for a, b in zip(own, reference, strict=True))
        print(f"  {name:32} {middle:+.2f} us (quartiles {low:+.2f} to {high:+.2f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=26)
    parser.add_argument("--profiler-rounds", type=int, default=4, help="they take seconds each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def state(name: str, stacks: str) -> dict[str, str]:
            return injected(Path(folder, name), stacks=stacks, counters="off", log="error")

        with Players() as players:
            states = {"stacks off": "off", "control": "off", "default": "auto", "native": "on"}
            command = [program("launch_cost"), "turns", str(2 * LAUNCHES)]
            turns = {
                name: players.native(command, state(name, mode)) for name, mode in states.items()
            }
            compare("C++", turns, options.rounds)
        with Players() as players:
            turns = {
                "stacks off": players.python(
                    state("python off", "off"), partial(serve_turns, 1, None)
                ),
                "control": players.python(
                    state("python control", "off"), partial(serve_turns, 1, None)
                ),
                "12 frames": players.python(state("python", "auto"), partial(serve_turns, 2, None)),
                "60 frames": players.python(state("deep", "auto"), partial(serve_turns, 50, None)),
            }
            compare("PyTorch", turns, options.rounds)
        with Players() as players:
            turns = {
                "torch.profiler": players.python({}, partial(serve_turns, 2, False)),
                "with_stack": players.python({}, partial(serve_turns, 2, True)),
            }
            compare("PyTorch", turns, options.profiler_rounds)
        for name in ("stacks off", "native", "python off", "python"):
            trace = Path(folder, name)
            kernels = report(trace)["devices"][0]["kernel_count"]
            print(f"{name}: {trace.stat().st_size / kernels:.2f} bytes a kernel")


if __name__ == "__main__":
    main()

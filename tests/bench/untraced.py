"""The report's estimate of a step without the profiler, against paired runs. Needs PyTorch.

As in overhead.py, a recorded process, one with no profiler and a control share a core and take
turns. Both figures are given as shares of the recorded step.
"""

import argparse
import importlib
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

import harness
from harness import Player, injected

HOST_BOUND = ("decoding", "experts", "resnet_inference", "llama_small", "mobilenet_small")
GPU_BOUND = ("training", "resnet_training", "llama_inference", "graph_queued", "graph_waiting")
TURN_S = 0.04


def pin(pid: int) -> None:
    """The program's own threads, but not the library's."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        if not (task / "comm").read_text().startswith("utilyze"):
            os.sched_setaffinity(int(task.name), {max(os.sched_getaffinity(0))})


def compare(workload: str, rounds: int, folder: Path) -> None:
    trace = folder / f"{workload}.bin"
    recorded = Player([workload], injected(trace, counters="off", log="error"))
    players = [recorded, Player([workload]), Player([workload])]
    for player in players:
        player.begin(TURN_S)
    for player in players:
        pin(player.answer()["pid"])
    # A turn needs several steps, so that most steps of the trace lie within one.
    step_s = recorded.play(5 * TURN_S)["median_ms"] / 1e3
    turn_s = max(TURN_S, 3.5 * step_s)
    times: list[list[float]] = [[] for _ in players]
    for number in range(max(round(rounds * TURN_S / turn_s), 6)):
        for place in range(len(players))[:: 1 if number % 2 else -1]:
            times[place].append(players[place].play(turn_s)["median_ms"])
    for player in reversed(players):
        player.finish()

    def ratio(one: int, other: int) -> float:
        return statistics.median(a / b for a, b in zip(times[one], times[other], strict=True))

    paired = (ratio(1, 0) + ratio(2, 0)) / 2
    loop: dict[str, Any] = next(iter(harness.report(trace)["steps"]), {})
    cells = "- | -"
    if loop.get("untraced_ns"):
        estimate = loop["untraced_ns"] / loop["median_ns"]
        error = loop["untraced_error_ns"] / loop["median_ns"]
        cells = f"{estimate:.1%} ± {100 * error:.1f} | {estimate / paired - 1:+.1%}"
    print(
        f"| {workload} | {statistics.median(times[0]):.2f} | {paired:.1%} | {cells} "
        f"| {ratio(2, 1) - 1:+.1%} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*HOST_BOUND, *GPU_BOUND])
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    arguments = parser.parse_args()
    harness.import_torch()
    importlib.import_module("transformers.models.llama.modeling_llama")
    print("| Program | Recorded, ms | Paired | Estimate | Off by | Control |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        for workload in arguments.workloads:
            compare(workload, arguments.rounds, arguments.keep or Path(name))


if __name__ == "__main__":
    main()

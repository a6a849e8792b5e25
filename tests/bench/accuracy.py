"""Compares `sampled` with `exact`, per shape and weighted by time.

It records the workloads on a real GPU, unless --keep or --pair names earlier recordings.

Each cell gives: the mean error in points / the share of time whose interval holds the exact
value / the mean half-width of the intervals. "Solved" is the least share of time, over the
metrics, that got a sampled value instead of a bound or none.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import Json

METRICS = ("sm_active", "warps_active", "tensor_active", "dram_active", "issue_active")
UNITS = tuple(
    f"{unit}_active"
    for unit in ("l2", "l1", "shared", "alu", "fma", "fp64", "sfu", "threads", "atomics")
)
# Steps of a sampled run, about three seconds' worth, and of an exact one.
WORKLOADS = {
    "train": (80, 1),
    "decode": (500, 1),
    "convnet": (100, 1),
    "streams": (600, 1),
    "jax": (800, 8),
    "cupy": (4000, 8),
    "vit": (60, 1),
    "mobilenet": (70, 1),
    "lstm": (250, 1),
    "two_models": (100, 1),
    "spectral": (2500, 8),
    "convnext": (60, 1),
    "recommender": (300, 1),
    "four_streams": (400, 1),
    "jax_attention": (300, 4),
    "prefill": (1047, 147),  # With the steps that warm up, whole rounds of its lengths.
    "chat": (997, 197),
    "sentences": (1997, 497),
    "scoring": (2797, 697),
    "finetune": (477, 77),
    "training_steps": (100, 100),  # It has a fixed length.
}


def shapes_in(trace: Path) -> dict[str, Json]:
    return {
        str((kernel["mangled_name"], shape["grid"], shape["block"], shape["shared_bytes"])): shape
        for kernel in harness.report(trace)["kernels"]
        for shape in kernel["shapes"]
    }


def recording_of(workload: str, steps: int, trace: Path, **settings: str) -> Path:
    arguments, variables = [workload, str(steps)], harness.injected(trace, **settings)
    if trace.exists():
        pass
    elif workload == "training_steps":
        harness.run([harness.program(workload)], variables)
    elif workload in ("jax", "jax_attention", "cupy", "spectral"):
        harness.run([*harness.OTHER_SCRIPT, *arguments], variables).json()
    else:
        harness.run_torch(arguments, variables).json()
    return trace


def exact_recording_of(workload: str, steps: int, trace: Path) -> Path:
    """Thousands of shapes get one set of counters, as changing sets for each takes minutes."""
    many_shapes = workload in ("chat", "sentences", "scoring", "finetune")
    one_set = {"metrics": "l2_active"} if many_shapes else {}
    return recording_of(workload, steps, trace, counters="exact", launches="all", **one_set)


@dataclass
class Score:
    """Over the time of the shapes that have both a sampled value and an exact one."""

    solved: float  # That time's share of all.
    error: float
    held: float
    width: float

    def __str__(self) -> str:
        return f"{self.error:.1f} / {self.held:.0%} / {self.width:.1f}" if self.solved else "-"


def score(sampled: dict[str, Json], exact: dict[str, Json], metric: str) -> Score:
    time = error = held = width = 0.0
    for key, shape in sampled.items():
        value, truth = shape[metric], exact.get(key, {}).get(metric)
        if value and truth and (value["source"], truth["source"]) == ("sampled", "exact"):
            distance = abs(value["pct"] - truth["pct"])
            time += shape["total_ns"]
            error += shape["total_ns"] * distance
            held += shape["total_ns"] * (distance <= value["error"])
            width += shape["total_ns"] * value["error"]
    solved = time / sum(shape["total_ns"] for shape in sampled.values())
    return Score(solved, *(part / (time or 1) for part in (error, held, width)))


def scores(sampled: Path, exact: Path) -> dict[str, Score]:
    """With the worst of the unit counters that both recordings have, if any."""
    shapes = shapes_in(sampled), shapes_in(exact)
    units = [each for each in (score(*shapes, unit) for unit in UNITS) if each.solved]
    worst = {"units": max(units, key=lambda each: each.error)} if units else {}
    return {metric: score(*shapes, metric) for metric in METRICS} | worst


def print_row(name: str, sampled: Path, exact: Path) -> None:
    row = scores(sampled, exact)
    cells = [str(row.get(metric, "-")) for metric in (*METRICS, "units")]
    solved = f"{min(each.solved for each in row.values()):.0%}"
    print("| " + " | ".join([name, *cells, solved]) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument(
        "--keep", type=Path, help="a folder to keep the traces in, and to reuse them from"
    )
    parser.add_argument("--pair", nargs=2, type=Path, action="append", metavar=("SAMPLED", "EXACT"))
    parser.add_argument("--intervals", nargs="+", default=["auto"], metavar="TIME")
    arguments = parser.parse_args()
    print(
        "| Recording | SM | Warps | Tensor | DRAM | Issue | Worst unit | Solved |\n"
        + "|---" * 8
        + "|"
    )
    if arguments.pair:
        for sampled, exact in arguments.pair:
            print_row(sampled.stem, sampled, exact)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        for workload in arguments.workloads:
            steps, exact_steps = WORKLOADS[workload]
            trace = folder / f"{workload}_exact.bin"
            exact = exact_recording_of(workload, exact_steps, trace)
            for interval in arguments.intervals:
                trace = folder / f"{workload}_{interval}.bin"
                sampled = recording_of(workload, steps, trace, interval=interval)
                print_row(sampled.stem, sampled, exact)


if __name__ == "__main__":
    main()

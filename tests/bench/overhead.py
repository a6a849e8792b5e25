"""What libutilyze costs on a real GPU, beside no profiler, a bare CUPTI floor, and its peers.

The tools take turns, round by round. Each cell is a median with its range over the rounds.
Each run also goes to standard error as it ends, so a benchmark that is cut short keeps its figures.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import harness
from harness import Json

FLOOR = {"CUDA_INJECTION64_PATH": str(harness.BUILD / "lib/libcupti_floor.so")}
# The unit, then the amount of work for a tracer and for a tool that stops at every kernel.
WORKLOADS = {
    "launch": ("us", 200_000, 300),
    "graph": ("us", 600_000, 0),
    "train": ("ms", 100, 0),
    "train_large": ("ms", 24, 0),
    "decode": ("ms", 400, 1),
}


def find_nsys() -> str | None:
    bundled = Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys")
    return shutil.which("nsys") or next(map(str, bundled), None)


def tools_for(workload: str, folder: Path) -> dict[str, Callable[[], harness.Outcome]]:
    _, amount, small_amount = WORKLOADS[workload]
    is_torch = WORKLOADS[workload][0] == "ms"
    command = harness.TORCH_SCRIPT if is_torch else [harness.program("launch_cost")]

    def tool(
        variables: dict[str, str] | None = None,
        wrapper: list[str] | None = None,
        work: int = amount,
    ) -> Callable[[], harness.Outcome]:
        if is_torch and not wrapper:
            return lambda: harness.run_torch([workload, str(work)], variables)
        return lambda: harness.run([*(wrapper or []), *command, workload, str(work)], variables)

    trace = folder / "trace.bin"
    tools = {"bare": tool(), "floor": tool(FLOOR), "utilyze": tool(harness.injected(trace))}
    if not is_torch or workload == "train_large":
        tools["utilyze, counters off"] = tool(harness.injected(trace, counters="off"))
    if nsys := find_nsys():
        options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node"]
        output = ["-f", "true", "-o", str(folder / "nsys")]
        tools["Nsight Systems"] = tool(wrapper=[nsys, "profile", *options, *output])
    if is_torch:
        arguments = [workload, str(amount // 2), "--profiler", str(folder / "torch.json")]
        tools["torch.profiler"] = lambda: harness.run_torch(arguments)
    if small_amount:
        exact = harness.injected(trace, counters="exact", launches="all")
        tools["utilyze, exact"] = tool(exact, work=small_amount)
        if shutil.which("ncu"):
            tools["Nsight Compute"] = tool(wrapper=harness.NCU, work=small_amount)
    return tools


def cell(runs: list[Json], field: str) -> str:
    values = [run[field] for run in runs if field in run]
    if not values:
        return ""
    digits = 2 if max(values) < 1000 and not field.startswith(("host", "startup")) else 0
    spread = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{spread}"


def measure(workload: str, rounds: int, peer_rounds: int, folder: Path) -> None:
    unit = WORKLOADS[workload][0]
    tools = tools_for(workload, folder)
    limits = {
        "Nsight Systems": peer_rounds,
        "torch.profiler": peer_rounds,
        "utilyze, exact": peer_rounds,
    }
    limits["Nsight Compute"] = peer_rounds if unit == "us" else 1
    runs: dict[str, list[Json]] = {name: [] for name in tools}
    for round_number in range(rounds):
        # A GPU at its power limit slows down as it warms, so no tool always comes last.
        for name, tool in list(tools.items())[:: -1 if round_number % 2 else 1]:
            if round_number < limits.get(name, rounds):
                try:
                    runs[name].append(tool().json())
                except RuntimeError as error:
                    print(f"{name} failed: {error}")
                else:
                    print(f"{workload}, {name}: {runs[name][-1]}", file=sys.stderr, flush=True)
    extra = ("startup_ms", "Start-up, ms") if unit == "us" else ("thread_pct", "Our threads, %")
    print(f"\n| {workload} | Runs | Time, {unit} | {extra[1]} | Memory, MB |\n" + "|---" * 5 + "|")
    for name, results in runs.items():
        cells = [cell(results, field) for field in (unit, extra[0], "host_mb")]
        print("| " + " | ".join([name, str(len(results)), *cells]) + " |", flush=True)


def long_run(folder: Path) -> None:
    trace = folder / "long.bin"
    command = [harness.program("launch_cost"), "copies", "22300000"]
    outcome = harness.run(command, harness.injected(trace)).json()
    result = harness.report(trace)
    print(
        f"\n{result['devices'][0]['kernel_count']:,} kernels in graphs with copies and memsets, "
        f"{trace.stat().st_size:,} bytes, losses {result['losses']}. After the first quarter, host "
        f"memory grew by {outcome['host_growth_mb']} MB to {outcome['host_mb']} MB, and device "
        f"memory by {outcome['device_growth_mb']} MB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS, "long"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer-rounds", type=int, default=3, help="for the slow tools")
    arguments = parser.parse_args()
    print(
        harness.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]).out
    )
    with tempfile.TemporaryDirectory() as folder:
        for workload in arguments.workloads:
            if workload == "long":
                long_run(Path(folder))
            else:
                measure(workload, arguments.rounds, arguments.peer_rounds, Path(folder))


if __name__ == "__main__":
    main()

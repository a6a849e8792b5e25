"""What libutilyze costs on a real GPU in each of its states, beside its peers. Needs PyTorch.

Separate runs of host-bound work differ by 30% and more. So there is one process for each state,
they share one core, and they take turns of 100 ms. A cell is the median of the ratios to a process
with no profiler, round by round, with its quartiles. A second such process is the control.

The counters are the whole GPU's, so these processes run without them. Their cost is measured apart,
by switching `record --outside` on and off beside the process with no profiler.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

import harness
from harness import Player, injected, program

WORKLOADS = ("training", "graph_queued", "graph_waiting", "decoding", "decoding_beside_graph")
WATCHED = "From outside, without counters"
TURN_S = 0.1


def find_nsys() -> str | None:
    bundled = Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys")
    return shutil.which("nsys") or next(map(str, bundled), None)


def start_players(workload: str, folder: Path) -> dict[str, Player]:
    def ours(name: str, **settings: str) -> Player:
        trace = folder / f"{workload}_{name}.bin"
        return Player([workload], injected(trace, counters="off", log="error", **settings))

    def nsight(graphs: str) -> Player:
        options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", f"--cuda-graph-trace={graphs}"]
        output = ["-f", "true", "-o", str(folder / graphs)]
        return Player([workload], wrapper=[find_nsys() or "", "profile", *options, *output])

    players = {"No profiler": Player([workload])}
    if find_nsys():
        players["Nsight Systems"] = nsight("node")
        if workload.startswith("graph"):
            players["Nsight Systems, whole graphs"] = nsight("graph")
    return players | {
        "Control": Player([workload]),
        "Standing by": ours("standby", start="request"),
        WATCHED: Player([workload]),
        "Tracing": ours("tracing", stacks="off"),
        "Tracing with lines": ours("lines"),
        "torch.profiler": Player([workload, "--profiler"]),
    }


def record_from_outside(player: Player, folder: Path, counters: str) -> subprocess.Popen[bytes]:
    options = ["--duration", "10m", "--no-report", "-o", str(folder / "outside.bin")]
    command = [program("utilyze"), "record", "--outside", "--pid", str(player.pid), *options]
    variables = os.environ | {"UTILYZE_COUNTERS": counters}
    return subprocess.Popen(command, env=variables, stderr=subprocess.PIPE)


def stop(recorder: subprocess.Popen[bytes], player: Player) -> None:
    """The player works meanwhile, which keeps the GPU warm."""
    recorder.terminate()
    while recorder.poll() is None:
        player.play(TURN_S)
    errors = recorder.communicate()[1].decode()
    if recorder.returncode != 0:
        print(f"The recording from outside failed with {recorder.returncode}: {errors}")


def percent_cell(ratios: list[float]) -> str:
    low, middle, high = (100 * (ratio - 1) for ratio in statistics.quantiles(ratios))
    return f"{middle:+.1f}% ({low:+.1f} to {high:+.1f})"


def cost_from_outside(player: Player, rounds: int, folder: Path) -> list[float]:
    ratios = []
    before = player.play(3 * TURN_S)["ms"]
    for _ in range(rounds):
        recorder = record_from_outside(player, folder, "sampled")
        player.play(7 * TURN_S)
        sampled = player.play(3 * TURN_S)["ms"]
        stop(recorder, player)
        after = player.play(3 * TURN_S)["ms"]
        ratios.append(2 * sampled / (before + after))
        before = after
    return ratios


def compare(workload: str, rounds: int, counter_rounds: int, folder: Path) -> None:
    players = start_players(workload, folder)
    for player in players.values():
        player.begin(3 * TURN_S)
    pids = {}
    for name, player in list(players.items()):
        try:
            pids[name] = player.answer()["pid"]
            os.sched_setaffinity(pids[name], {max(os.sched_getaffinity(0))})
        except RuntimeError as error:
            print(f"{name}: {error}")
            players.pop(name).kill()
    recorder = record_from_outside(players[WATCHED], folder, "off")
    turns: dict[str, list[harness.Json]] = {name: [] for name in players}
    for number in range(rounds):
        # A GPU at its power limit slows down as it warms, so no state always comes last.
        for name in list(players)[:: 1 if number % 2 else -1]:
            turns[name].append(players[name].play(TURN_S))
    bare = turns.pop("No profiler")
    stop(recorder, players[WATCHED])
    step_ms = statistics.median(turn["ms"] for turn in bare)
    print(f"\n| {workload}, {step_ms:.2f} ms a step | Time | Memory, MB |\n|---|--:|--:|")
    for name, own in turns.items():
        cell = percent_cell([a["ms"] / b["ms"] for a, b in zip(own, bare, strict=True)])
        print(f"| {name} | {cell} | {own[-1]['host_mb'] - bare[-1]['host_mb']:+.0f} |", flush=True)
        os.kill(pids[name], signal.SIGKILL)  # The peers would take long to save their traces.
        os.kill(players[name].pid, signal.SIGKILL)
        players[name].finish()
    if counter_rounds > 1:
        ratios = cost_from_outside(players["No profiler"], counter_rounds, folder)
        print(f"| From outside, switched on and off | {percent_cell(ratios)} | |", flush=True)
    players["No profiler"].finish()


def start_up(rounds: int, folder: Path) -> None:
    trace = folder / "start.bin"
    states = {
        "No profiler": {},
        "Standing by": injected(trace, start="request"),
        "Bursts": injected(trace, overhead="1%"),
        "Everything": injected(trace),
        "Everything, sampler in the host": injected(trace, sampler="host"),
    }
    runs: dict[str, list[harness.Json]] = {name: [] for name in states}
    for _ in range(rounds):
        for name, variables in states.items():
            command = [program("launch_cost"), "launch", "1000"]
            runs[name].append(harness.run(command, variables).json())
    print("\n| A small program | Start-up, ms | Memory, MB |\n|---|--:|--:|")
    for name, own in runs.items():
        times = sorted(run["startup_ms"] for run in own)
        spread = f"{statistics.median(times):.0f} ({times[0]:.0f} to {times[-1]:.0f})"
        memory = statistics.median(run["host_mb"] for run in own)
        print(f"| {name} | {spread} | {memory:.0f} |", flush=True)


def long_run(folder: Path) -> None:
    trace = folder / "long.bin"
    outcome = harness.run([program("launch_cost"), "copies", "22300000"], injected(trace)).json()
    result = harness.report(trace)
    print(
        f"\n{result['devices'][0]['kernel_count']:,} kernels in graphs with copies and memsets, "
        f"{trace.stat().st_size:,} bytes, losses {result['losses']}. After the first quarter, host "
        f"memory grew by {outcome['host_growth_mb']} MB to {outcome['host_mb']} MB, and device "
        f"memory by {outcome['device_growth_mb']} MB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS, "start_up", "long"])
    parser.add_argument("--rounds", type=int, default=26)
    parser.add_argument("--slow-rounds", type=int, default=7, help="for counters and start-up")
    arguments = parser.parse_args()
    gpu = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print(harness.run(gpu).out)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for workload in arguments.workloads:
            if workload == "long":
                long_run(folder)
            elif workload == "start_up":
                start_up(arguments.slow_rounds, folder)
            else:
                compare(workload, arguments.rounds, arguments.slow_rounds, folder)


if __name__ == "__main__":
    main()

"""Time and memory on long traces, large jobs and unusual programs. It needs no GPU."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import program

# The arguments of make_job: ranks, launches, sizes, kernels in random order, library frames,
# and the launches for each collective.
JOBS = {
    "10 million launches of 200 kernels": (1, 10_000_000),
    "100 million launches of 200 kernels": (1, 100_000_000),
    "1,024 ranks of 100,000 launches": (1024, 100_000),
    "1,024 ranks of 20,000 launches": (1024, 20_000),
    "The same, 1,000 of them matched collectives": (1024, 20_000, 1, 200, 0, 20),
    "2 million launches of 50,000 shapes": (1, 2_000_000, 250),
    "20,000 kernels, each with a line": (1, 200_000, 1, 20_000, 1),
    "10,000 library frames deep": (1, 200_000, 1, 1, 10_000),
    "20,000 library frames deep": (1, 200_000, 1, 1, 20_000),
}
SHUFFLED = "10 million launches of 10,000 shapes of 3,333 kernels, in random order"
COMPARED = "20,000 kernels, each with a line"


def measure(command: Sequence[object]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the peak resident megabytes."""
    words = list(map(str, command))
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss * 1024 / 1e6


def make(name: str, folder: Path) -> Path:
    folder.mkdir(parents=True)
    if name == SHUFFLED:
        with (folder / "trace.bin").open("wb") as file:
            made_up = Path(program("make_job")).parents[1] / "tests/render/made_up"
            subprocess.run([made_up, "10000000", "10000", "3333"], stdout=file, check=True)
    else:
        subprocess.run([program("make_job"), folder, *map(str, JOBS[name])], check=True)
    return folder


def summarised(tool: str, traces: Path, folder: Path) -> Path:
    def summarise(trace: Path) -> None:
        subprocess.run([tool, "summarise", trace, "-o", folder / trace.name], check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(summarise, traces.iterdir()))
    size = statistics.median(file.stat().st_size for file in folder.iterdir())
    print(f"A summary by {tool} has {size / 1000:.0f} KB.")
    return folder


def print_row(name: str, commands: Sequence[Sequence[object]], rounds: int) -> None:
    """The builds take turns, so that a change in the machine's speed meets all alike."""
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    cells = []
    for results in zip(*runs, strict=True):
        seconds, cpu, peak = zip(*results, strict=True)
        cells.append(
            f"{statistics.median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f}) "
            f"| {statistics.median(cpu):.2f} | {max(peak):.0f}"
        )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows that hold this text")
    parser.add_argument("--summaries", type=int, metavar="N", help="time N of those instead")
    parser.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="BUILD",
        help="time that build too; this build's own folder gives a control",
    )
    arguments = parser.parse_args()
    tools = [program("utilyze-report"), *(f"{one}/bin/utilyze-report" for one in arguments.against)]
    with tempfile.TemporaryDirectory() as scratch:
        output = ["-o", f"{scratch}/report"]
        if arguments.summaries:
            traces = Path(scratch, "traces")
            traces.mkdir()
            subprocess.run(
                [program("make_job"), traces, str(arguments.summaries), "4000"], check=True
            )
            commands = [
                [tool, summarised(tool, traces, Path(scratch, str(number))), *output]
                for number, tool in enumerate(tools)
            ]
            print_row(f"{arguments.summaries:,} summaries", commands, arguments.rounds)
            return
        print("| Report on |" + " Seconds | CPU seconds | Peak MB |" * len(tools))
        print("|---|" + "--:|" * 3 * len(tools))
        for number, name in enumerate([*JOBS, SHUFFLED]):
            if arguments.only in name:
                job = make(name, Path(scratch, str(number)))
                print_row(name, [[tool, job, *output] for tool in tools], arguments.rounds)
                if name == COMPARED:
                    commands = [[tool, "diff", job, job, *output] for tool in tools]
                    print_row("`diff` of two of those", commands, arguments.rounds)


if __name__ == "__main__":
    main()

"""The default report's time and memory on long traces and on a large job. It needs no GPU."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import program

# Ranks, the kernels that each launches, and the sizes that each of the 200 kernels has.
JOBS = ((1, 10_000_000, 1), (1, 100_000_000, 1), (1024, 100_000, 1), (1, 2_000_000, 250))


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the peak resident megabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss * 1024 / 1e6


def summaries(folder: Path, count: int, rounds: int) -> None:
    """Of that many ranks, each summarised alone."""
    (folder / "traces").mkdir(parents=True)
    subprocess.run([program("make_job"), folder / "traces", str(count), "4000"], check=True)

    def summarise(trace: Path) -> None:
        output = folder / "summaries" / trace.name
        subprocess.run([program("utilyze-report"), "summarise", trace, "-o", output], check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(summarise, (folder / "traces").iterdir()))
    size = statistics.median(file.stat().st_size for file in (folder / "summaries").iterdir())
    command = [program("utilyze-report"), "-o", f"{folder}/report", f"{folder}/summaries"]
    seconds, _, peak = zip(*(measure(command) for _ in range(rounds)), strict=True)
    print(
        f"{count:,} summaries of {size / 1000:.0f} KB: {statistics.median(seconds):.1f} s "
        f"({min(seconds):.1f} to {max(seconds):.1f}), {max(peak):.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--summaries", type=int, metavar="N", help="time N of those instead")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.summaries:
            summaries(Path(scratch), arguments.summaries, rounds)
            return
        folders = [Path(scratch, str(number)) for number in range(len(JOBS))]
        for folder, job in zip(folders, JOBS, strict=True):
            folder.mkdir()
            subprocess.run([program("make_job"), folder, *map(str, job)], check=True)
        report = [program("utilyze-report"), "-o", f"{scratch}/report"]
        runs = [[measure([*report, str(folder)]) for folder in folders] for _ in range(rounds)]
    print(
        "| Traces | Kernels each | Shapes | Seconds | CPU s | Million kernels a second | Peak MB |"
    )
    print("|--:" * 7 + "|")
    for (ranks, kernels, sizes), results in zip(JOBS, zip(*runs, strict=True), strict=True):
        seconds, cpu, peak = zip(*results, strict=True)
        middle = statistics.median(seconds)
        print(
            f"| {ranks:,} | {kernels:,} | {200 * sizes:,} "
            f"| {middle:.2f} ({min(seconds):.2f} to {max(seconds):.2f}) "
            f"| {statistics.median(cpu):.2f} | {ranks * kernels / middle / 1e6:.1f} "
            f"| {max(peak):.0f} |"
        )


if __name__ == "__main__":
    main()

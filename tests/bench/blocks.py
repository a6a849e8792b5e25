"""Whether a late utilyze.profile() block costs more than an early one. It needs no GPU.

Each build has a process on the fake GPU, and they take turns block by block. A block's cost is the
CPU time of that process and its commands, from the block's start until its report is read.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, HERE

# Kernels in each block, and those that an ordinary recording has between two blocks.
CASES = ((20, None), (5000, None), (20, 20_000))
FAKES = ("fake_driver/lib/libcuda.so.1", "fake_cupti/lib/libcupti.so")


def cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (time.process_time() + usage.ru_utime + usage.ru_stime)


def serve_blocks(kernels: int, between: int) -> None:
    from fake_cuda import launch, start

    import utilyze

    start()
    while os.read(0, 1):
        launch("between", between, 1)
        before = cpu_ms()
        with utilyze.profile() as block:
            launch("within", kernels, 1)
        if [kernel.count for kernel in block.report.kernels] != [kernels] or not block.report.lines:
            raise RuntimeError(f"the block lacks kernels or stacks:\n{block.report}")
        print(cpu_ms() - before, flush=True)


def environment_of(build: Path, injected: bool) -> dict[str, str]:
    """The package is that of the build's own sources. The fake GPU is always UTILYZE_BUILD's."""
    cache = (build / "CMakeCache.txt").read_text()
    [sources] = re.findall(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", cache, re.MULTILINE)
    fakes = BUILD / "tests/fakes"
    return os.environ | {
        "PATH": f"{build}/bin:{os.environ['PATH']}",
        "PYTHONPATH": f"{sources}/python:{HERE.parent}/python:{HERE}",
        "FAKE_LIBRARIES": ",".join(str(fakes / name) for name in FAKES),
        "FAKE_BINDINGS": str(fakes / "fake_bindings/lib/libbindings.so"),
        "CUDA_INJECTION64_PATH": str(build / "lib/libutilyze.so") if injected else "",
        "UTILYZE_CLOCKS": "off",
        "UTILYZE_COUNTERS": "off",
        "UTILYZE_LOG": "error",
    }


def measure(
    builds: list[Path], blocks: int, kernels: int, between: int | None
) -> list[list[float]]:
    command = [sys.executable, __file__, "--serve", str(kernels), str(between or 0)]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    command,
                    cwd=stack.enter_context(tempfile.TemporaryDirectory()),
                    env=environment_of(build, between is not None),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for build in builds
        ]
        costs: list[list[float]] = [[] for _ in builds]
        for _ in range(blocks):
            for worker, own in zip(workers, costs, strict=True):
                assert worker.stdin and worker.stdout
                worker.stdin.write(b".")
                own.append(float(worker.stdout.readline()))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="BUILD", help="also measure that build")
    parser.add_argument("--blocks", type=int, default=300)
    parser.add_argument("--serve", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve_blocks(*arguments.serve)
        return
    builds = [BUILD, *([arguments.against.resolve()] if arguments.against else [])]
    print("| Kernels in a block | Between blocks | Build | First ten | Last ten | Ratio |")
    print("|--:|--:|---|--:|--:|--:|")
    for kernels, between in CASES:
        all_costs = measure(builds, arguments.blocks, kernels, between)
        for build, costs in zip(builds, all_costs, strict=True):
            first, last = statistics.median(costs[:10]), statistics.median(costs[-10:])
            figures = f"{first:.1f} ms | {last:.1f} ms | {last / first:.2f}"
            print(f"| {kernels} | {between or 'not recorded'} | {build} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

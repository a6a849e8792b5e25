"""Runs programs on a real GPU, with and without libutilyze, for the hardware tests and benchmarks.

UTILYZE_BUILD names the build directory; the default is build/ in the repository.
"""

import importlib
import json
import os
import re
import runpy
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("UTILYZE_BUILD", HERE.parent.parent / "build")).resolve()
LIBRARY = str(BUILD / "lib/libutilyze.so")
TORCH_SCRIPT = [sys.executable, str(HERE / "workloads/torch_workloads.py")]
OTHER_SCRIPT = [sys.executable, str(HERE / "workloads/other_frameworks.py")]
TIMEOUT_S = 180
START_S = 30

# Nsight Compute's names for what utilyze reports.
NCU_METRICS = {
    f"{name}.avg.pct_of_peak_sustained_elapsed": key
    for key, name in {
        "sm_active": "sm__cycles_active",
        "warps_active": "sm__warps_active",
        "tensor_active": "sm__pipe_tensor_cycles_active",
        "dram_active": "dram__throughput",
    }.items()
}
NCU = ["ncu", "--clock-control", "none", "--csv", "--metrics", ",".join(NCU_METRICS)]

UNIT_COUNTERS = (
    "l2_active,l1_active,shared_active,alu_active,fma_active,fp64_active,sfu_active,"
    "threads_active,atomics_active,fetch_active,delivery_active"
)

Json = dict[str, Any]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self) -> Json:
        """The line of JSON that a workload printed."""
        lines = [line for line in self.out.splitlines() if line.startswith('{"')]
        if not lines:
            raise RuntimeError(f"exit status {self.status}: {self.out[-500:]}{self.err[-1500:]}")
        parsed: Json = json.loads(lines[-1])
        return parsed


def has_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None and "GPU" in run(["nvidia-smi", "-L"]).out


def program(name: str) -> str:
    return str(BUILD / "bin" / name)


def injected(trace: Path, **settings: str) -> dict[str, str]:
    """The variables that record to `trace`; counters="exact" stands for UTILYZE_COUNTERS=exact."""
    variables = {f"UTILYZE_{name.upper()}": value for name, value in settings.items()}
    return {"CUDA_INJECTION64_PATH": LIBRARY, "UTILYZE_OUTPUT": str(trace), **variables}


def run(command: Sequence[str], variables: Mapping[str, str] | None = None) -> Outcome:
    done = subprocess.run(
        command,
        env={**os.environ, **(variables or {})},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def import_torch() -> None:
    import torch._dynamo  # noqa: F401
    import torchvision  # noqa: F401


def run_torch(
    arguments: Sequence[str],
    variables: Mapping[str, str] | None = None,
    script: str = "torch_workloads",
) -> Outcome:
    """As running a script of workloads/, but in a fork, so that PyTorch is imported only once."""
    import_torch()
    workload = importlib.import_module(f"workloads.{script}")
    return _run_forked(lambda: workload.main(list(arguments)), variables)


def run_program(
    name: str, arguments: Sequence[str] = (), variables: Mapping[str, str] | None = None
) -> Outcome:
    """The same for a script of programs/. What the caller has imported need not be again."""

    def run_as_main() -> None:
        sys.path.insert(0, str(HERE / "programs"))
        sys.argv = [name, *arguments]
        runpy.run_path(str(HERE / f"programs/{name}.py"), run_name="__main__")
        sys.stdout.flush()

    import_torch()
    return _run_forked(run_as_main, variables)


def _run_forked(action: Callable[[], object], variables: Mapping[str, str] | None) -> Outcome:
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        child = os.fork()
        if child == 0:
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            os.environ.update(variables or {})
            signal.alarm(TIMEOUT_S)
            leave_after(action)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        err.seek(0)
        return Outcome(status, out.read(), err.read())


class Player:
    """A running workloads/long_running.py. Without a wrapper it is a fork, as in run_torch()."""

    def __init__(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
        errors: Path | None = None,
    ) -> None:
        workload = importlib.import_module("workloads.long_running")
        importlib.import_module("torch._dynamo")
        (requests, ask), (answers, answer) = os.pipe(), os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            os.dup2(requests, 0)
            os.dup2(answer, 1)
            if errors:
                os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT), 2)
            os.closerange(3, 1000)
            os.environ.update(variables or {})
            if wrapper:
                os.execvp(
                    wrapper[0], [*wrapper, sys.executable, str(workload.__file__), *arguments]
                )
            leave_after(lambda: workload.main(list(arguments)))
        os.close(requests)
        os.close(answer)
        self._ask, self._answers = os.fdopen(ask, "w", buffering=1), os.fdopen(answers)

    def begin(self, request: float | str) -> None:
        self._patience_s = START_S + (0 if isinstance(request, str) else request)
        self._ask.write(f"{request}\n")

    def answer(self) -> Json:
        """A wrapper may write lines of its own."""
        text = b""
        while not (found := re.search(rb'\{".*\n', text)):
            if not select.select([self._answers], [], [], self._patience_s)[0]:
                raise RuntimeError("the workload does not answer")
            if not (more := os.read(self._answers.fileno(), 1 << 16)):
                raise RuntimeError("the workload has ended")
            text += more
        parsed: Json = json.loads(found[0])
        return parsed

    def play(self, request: float | str) -> Json:
        self.begin(request)
        return self.answer()

    def kill(self) -> None:
        """Unless it has finished."""
        if not self._ask.closed:
            os.kill(self.pid, signal.SIGKILL)
            self.finish()

    def finish(self) -> int:
        """Gives its exit status."""
        self._ask.close()
        self._answers.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def leave_after(action: Any) -> None:
    """Ends a forked child through C's exit(), without unwinding into its parent's Python code."""
    import ctypes
    import traceback

    try:
        action()
        status = 0
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stderr.flush()
    ctypes.PyDLL(None).exit(status)


def report(*arguments: Path | str) -> Json:
    done = run([program("utilyze-report"), *map(str, arguments), "--format", "json"])
    if done.status != 0:
        raise RuntimeError(done.err)
    parsed: Json = json.loads(done.out)
    return parsed


def codes(result: Json) -> list[str]:
    return [notice["code"] for notice in result["notices"]]


def samplers() -> list[int]:
    return [*map(int, run(["pgrep", "-r", "R,S,D,T", "-x", "utilyze-sampler"]).out.split())]


def records(trace: Path, kind: str) -> list[Json]:
    lines = run([program("utilyze-report"), "dump", str(trace)]).out.splitlines()
    return [json.loads(line) for line in lines if line.startswith(f'{{"type":"{kind}"')]

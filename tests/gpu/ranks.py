"""Starts the scripts of programs/ as several NCCL ranks on one GPU."""

import os
import runpy
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence

import harness

PROGRAMS = harness.HERE / "programs"


class Job:
    """Each rank is a fork, so that PyTorch is imported only once."""

    def __init__(self, words: Sequence[str], variables: Mapping[str, str], ranks: int = 2) -> None:
        harness.import_torch()
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.pids = []
        for rank in range(ranks):
            sys.stdout.flush()
            if (pid := os.fork()) == 0:
                os.dup2(self._output.fileno(), 1)
                os.dup2(self._output.fileno(), 2)
                os.environ.update(variables, MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
                os.environ.update(RANK=str(rank), WORLD_SIZE=str(ranks))
                sys.argv = ["one_gpu.py", str(PROGRAMS / f"{words[0]}.py"), *words[1:]]
                signal.alarm(harness.START_S * 2)
                harness.leave_after(self._run)
            self.pids.append(pid)

    @staticmethod
    def _run() -> None:
        runpy.run_path(str(PROGRAMS / "one_gpu.py"), run_name="__main__")
        sys.stdout.flush()

    def text(self) -> str:
        return os.pread(self._output.fileno(), 1 << 20, 0).decode(errors="replace")

    def await_text(self, words: str) -> None:
        deadline = time.monotonic() + harness.START_S
        while words not in self.text():
            if time.monotonic() > deadline:
                raise RuntimeError(f"no '{words}' in: {self.text()[-1500:]}")
            time.sleep(0.1)

    def signal(self, number: int) -> None:
        for pid in self.pids:
            os.kill(pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.finish()
        self._output.close()

    def finish(self) -> harness.Outcome:
        statuses = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in self.pids]
        self.pids = []
        return harness.Outcome(max(statuses, key=abs, default=0), self.text(), "")

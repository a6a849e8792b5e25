"""Compares processes that take turns.

Separate runs of host-bound work differ by far more than recording adds. So there is one process for
each state, and their launching threads share one core.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable
from typing import Any

Turn = Callable[[], float]


def pin(thread: int) -> None:
    os.sched_setaffinity(thread, {max(os.sched_getaffinity(0))})


class Players(contextlib.ExitStack):
    """Processes that each do a turn for a byte on their input, and print its time."""

    def native(self, command: list[str], variables: dict[str, str]) -> Turn:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables
        )
        self.enter_context(child)
        turn = self.turn_of(child.stdin, child.stdout)
        pin(child.pid)
        return turn

    def python(self, variables: dict[str, str], serve: Callable[[], None]) -> Turn:
        """A fork, so that PyTorch is imported only once."""
        import ctypes

        import torch  # noqa: F401

        (requests, ask), (answers, answer) = os.pipe(), os.pipe()
        child = os.fork()
        if child == 0:
            os.dup2(requests, 0)
            os.dup2(answer, 1)
            os.closerange(3, 1000)
            os.environ.update(variables)
            serve()
            ctypes.PyDLL(None).exit(0)
        os.close(requests)
        os.close(answer)
        self.callback(os.waitpid, child, 0)
        pipes = [self.enter_context(os.fdopen(*end)) for end in ((answers, "rb"), (ask, "wb"))]
        return self.turn_of(pipes[1], pipes[0])

    @staticmethod
    def turn_of(requests: Any, answers: Any) -> Turn:
        def turn() -> float:
            requests.write(b".")
            requests.flush()
            return float(answers.readline())

        turn()
        return turn


def take_turns(turns: dict[str, Turn], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in turns}
    for number in range(rounds):
        for name in list(turns)[:: 1 if number % 2 else -1]:
            times[name].append(turns[name]())
    return times

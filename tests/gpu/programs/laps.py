"""The clock of the programs in this folder, which are written as users write theirs."""

import itertools
import json
import time


class Laps:
    """Times the passes of one loop on the host."""

    def __init__(self):
        self.runs = [[]]

    def mark(self):
        self.runs[-1].append(time.perf_counter())

    def pause(self):
        """The loop is over for now, so the time until the next mark is no pass."""
        self.runs.append([])

    def lengths_ms(self):
        return [1e3 * (b - a) for run in self.runs for a, b in itertools.pairwise(run)]


def answer(**loops):
    """Each name is a kind of loop in the report. The main loop comes first."""
    print(json.dumps({"times_ms": {kind: laps.lengths_ms() for kind, laps in loops.items()}}))

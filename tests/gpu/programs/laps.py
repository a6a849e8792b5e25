"""The clock of the programs in this folder, which are written as users write theirs."""

import itertools
import json
import statistics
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

    def median_ms(self):
        lengths = [b - a for run in self.runs for a, b in itertools.pairwise(run)]
        return 1e3 * statistics.median(lengths[1:])


def answer(**loops):
    """Each name is a kind of loop in the report. The main loop comes first."""
    print(json.dumps({"medians_ms": {kind: laps.median_ms() for kind, laps in loops.items()}}))

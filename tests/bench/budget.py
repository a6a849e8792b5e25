"""What UTILYZE_OVERHEAD=1% costs over minutes on a real GPU, bursts included. Needs PyTorch.

Bursts are spaced by the wall clock, so the process with the library must work most of the time. It
takes turns of 0.8 s, between turns of 0.1 s of a process with no profiler on the same core. Now and
then a third process with no profiler takes such a turn, as the control. A cell is the mean of the
ratios, since a median would leave the bursts out, with its standard error.

Workloads that are joined by a comma share the time. That is fair to those with bursts from outside,
whose cost is a share of the time that they overlap.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import harness
from harness import Player, injected

GROUPS = ("training", "decoding", "graph_queued,graph_waiting,decoding_beside_graph")
SHORT_S, LONG_S = 0.1, 0.8
ROUNDS_PER_CONTROL = 5


class Match:
    def __init__(self, workload: str, folder: Path) -> None:
        self.workload, self.trace = workload, folder / f"{workload}.bin"
        self.reference = Player([workload])
        self.players = {
            "Control": Player([workload]),
            "1%": Player([workload], injected(self.trace, overhead="1%", log="error")),
        }
        self.ratios: dict[str, list[float]] = {name: [] for name in self.players}

    def everyone(self) -> list[Player]:
        return [self.reference, *self.players.values()]

    def play(self, names: list[str]) -> None:
        before = self.reference.play(SHORT_S)["ms"]
        for name in names:
            own = self.players[name].play(LONG_S)["ms"]
            after = self.reference.play(SHORT_S)["ms"]
            self.ratios[name].append(2 * own / (before + after))
            before = after

    def finish(self) -> None:
        for player in self.everyone():
            player.finish()
        cells = [
            f"{100 * (statistics.mean(ratios) - 1):+.2f}% "
            f"± {100 * statistics.stdev(ratios) / len(ratios) ** 0.5:.2f}"
            for ratios in self.ratios.values()
        ]
        kinds = [burst.get("outside", False) for burst in harness.records(self.trace, "burst")]
        bursts = f"{kinds.count(False)} | {kinds.count(True)}"
        print(f"| {self.workload} | {' | '.join(cells)} | {bursts} |", flush=True)


def compare(workloads: list[str], seconds: float, folder: Path) -> None:
    matches = [Match(workload, folder) for workload in workloads]
    everyone = [player for match in matches for player in match.everyone()]
    for player in everyone:
        player.begin(SHORT_S)
    for player in everyone:
        os.sched_setaffinity(player.answer()["pid"], {max(os.sched_getaffinity(0))})
    end, rounds = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        for match in matches:
            match.play(["1%", "Control"] if rounds % ROUNDS_PER_CONTROL == 0 else ["1%"])
        rounds += 1
    for match in matches:
        match.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=GROUPS)
    parser.add_argument("--seconds", type=float, default=120, help="for each group")
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    arguments = parser.parse_args()
    print("| Added time | Control | At 1% | Traced bursts | From outside |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        for group in arguments.groups:
            compare(group.split(","), arguments.seconds, arguments.keep or Path(name))


if __name__ == "__main__":
    main()

"""Made-up jobs of several ranks, each on a GPU and a clock of its own."""

from stacks import LIBRARY, StackTrace
from traces import MS, US


class Job:
    """Each rank's `now` is true time. Clocks are moved apart only by traces()."""

    def __init__(self, ranks, has_records=True, gpu=None):
        self.has_records = has_records
        self.counts = {}
        self.ranks = [
            StackTrace(
                pid=10 + r, rank=r, world_size=ranks, host=f"node{r}", uuid=gpu or f"GPU-{r}"
            )
            for r in range(ranks)
        ]

    def at(self, rank, line, *inner):
        return self.ranks[rank].stack(f"/app/train.py:{line} main", *inner)

    def compute(self, rank, length, line=20, blocks=800):
        self.ranks[rank].kernel(
            f"work{line}", length, blocks=blocks, stack=self.at(rank, line), stream=7
        )

    def host(self, rank, length, line, *inner):
        self.ranks[rank].host(length, self.at(rank, line, *inner))

    def number(self, *key):
        self.counts[key] = self.counts.get(key, -1) + 1
        return self.counts[key]

    def add_kernel(self, rank, start, end, name, **record):
        trace = self.ranks[rank]
        trace.kernel(name, end - start, blocks=4, at=start, stream=20, stack=self.at(rank, 30))
        if self.has_records:
            trace.add("collective", device=0, stream=20, start=start, **record)

    def all_reduce(self, members=None, transfer=MS, size=4 << 20, group="world"):
        members = members or range(len(self.ranks))
        end = max(self.ranks[rank].now for rank in members) + US + transfer
        record = {"group": group, "group_size": len(members), "operation": "all_reduce"}
        record |= {"sequence": self.number(group), "bytes": size}
        for place, rank in enumerate(members):
            start = self.ranks[rank].now + US
            self.add_kernel(rank, start, end, "ncclDevKernel_AllReduce", group_rank=place, **record)

    def send(self, source, target, size=1 << 20):
        end = max(self.ranks[source].now, self.ranks[target].now) + 100 * US
        record = {"group": "pipe", "group_size": len(self.ranks), "bytes": size}
        record["sequence"] = self.number(source, target)
        for rank, operation, peer in ((source, "send", target), (target, "receive", source)):
            more = {"group_rank": rank, "operation": operation, "peer": peer}
            self.add_kernel(
                rank, self.ranks[rank].now + US, end, "ncclDevKernel_SendRecv", **more, **record
            )

    def gather(self):
        """Rank 0 receives from all in one kernel."""
        record = {"group": "world", "group_size": len(self.ranks), "bytes": 1 << 20}
        record["sequence"] = self.number("gather")
        root, *others = self.ranks
        start = root.now + US
        for rank, trace in enumerate(others, 1):
            end = max(trace.now, start) + 100 * US
            more = {"group_rank": rank, "operation": "send", "peer": 0} | record
            self.add_kernel(rank, trace.now + US, end, "ncclDevKernel_SendRecv", **more)
        end = max(trace.now for trace in others)
        record |= {"group_rank": 0, "operation": "receive"}
        self.add_kernel(0, start, end, "ncclDevKernel_SendRecv", peer=1, **record)
        for peer in range(2, len(self.ranks)):
            root.add("collective", device=0, stream=20, start=start, peer=peer, **record)

    def update(self):
        for rank, trace in enumerate(self.ranks):
            stack = self.at(rank, 40, f"{LIBRARY}/torch/optim/adam.py:1 Adam.step")
            trace.kernel("fused_adam", 100 * US, stack=stack, stream=7)

    def train(self, delay=lambda step, rank: None, steps=20):
        """Steps of 11.2 ms, in which `delay` may do more on a rank."""
        for step in range(steps):
            for rank in range(len(self.ranks)):
                self.compute(rank, 100 * US, line=12)
                delay(step, rank)
                self.compute(rank, 10 * MS)
            self.all_reduce()
            self.update()
        return self

    def traces(self, skew=3_777 * MS):
        for rank, trace in enumerate(self.ranks):
            for line in trace.lines:
                line.update(
                    {key: line[key] + rank * skew for key in ("start", "end") if key in line}
                )
        return self.ranks

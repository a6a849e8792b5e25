"""Trains one model in the way that its first argument names. The second is a file to write."""

import json
import sys

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(1024, 3072, bias=False)
        self.down = nn.Linear(3072, 1024, bias=False)

    def forward(self, x):
        return x + self.down(self.up(x).tanh())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(4))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x.square().mean()


way = sys.argv[1]
model = Net().cuda().bfloat16()
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(8192, 1024, device="cuda", dtype=torch.bfloat16)
if way == "reduce-overhead":
    model = torch.compile(model, mode=way)


def train(steps):
    for _ in range(steps):
        optimiser.zero_grad()
        model(batch).backward()
        optimiser.step()


with torch.cuda.stream(torch.cuda.Stream()):
    train(3)
torch.cuda.synchronize()
if way == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        train(1)
    for _ in range(100):
        graph.replay()
elif way == "block":
    import utilyze

    with utilyze.profile(sys.argv[2]):
        train(100)
elif way == "profiler":
    with torch.profiler.profile(record_shapes=True, with_stack=True) as profiler:
        train(100)
    profiler.export_chrome_trace(sys.argv[2])
elif way == "nvtx":
    with torch.autograd.profiler.emit_nvtx(record_shapes=True):
        train(100)
else:
    train(100)
torch.cuda.synchronize()
print(json.dumps({"steps": 100}))

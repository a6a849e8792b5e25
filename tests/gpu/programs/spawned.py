"""A compiled model on four spawned ranks. Those that are named decode their samples slowly."""

import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn

RANKS = 4
STEPS = 25


def decode(rank):
    if str(rank) in sys.argv[1:]:
        time.sleep(0.08)  # the slow decoder
    return torch.randn(64, 256).pin_memory()


def train(rank, store):
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    dist.init_process_group("nccl", f"file://{store}", world_size=RANKS, rank=rank)
    model = nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 256)).cuda()
    model = torch.compile(nn.parallel.DistributedDataParallel(model))
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    for step in range(STEPS):
        if step == 3:
            began = time.perf_counter()
        loss = model(decode(rank).cuda()).square().mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss.item()
    if rank == 0:
        print(f'{{"step_ms": {(time.perf_counter() - began) * 1000 / (STEPS - 3)}}}')
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(train, (f"{folder}/store",), RANKS)

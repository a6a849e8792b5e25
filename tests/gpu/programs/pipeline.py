"""A stack of MLPs in a 1F1B pipeline. The arguments are the blocks of each stage."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

WIDTH, STEPS = 512, 14
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank, world = dist.get_rank(), dist.get_world_size()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 32768), nn.Linear(32768, WIDTH)

    def forward(self, hidden):
        return hidden + self.down(nn.functional.gelu(self.up(hidden)))


model = nn.Sequential(*(Block() for _ in range(int(sys.argv[1 + rank])))).to(device).bfloat16()
schedule = Schedule1F1B(PipelineStage(model, rank, world, device), 4, loss_fn=nn.MSELoss())
optimiser = torch.optim.SGD(model.parameters(), 1e-4)
for step in range(STEPS):
    if step == 3:
        torch.cuda.synchronize()
        began = time.perf_counter()
    batch = torch.randn(32768, WIDTH, device=device).bfloat16()
    if rank == 0:
        schedule.step(batch)
    else:
        schedule.step(target=batch if rank == world - 1 else None)
    optimiser.step()
    optimiser.zero_grad()
torch.cuda.synchronize()
if rank == 0:
    print(f'{{"step_ms": {(time.perf_counter() - began) * 1000 / (STEPS - 3)}}}')
dist.destroy_process_group()

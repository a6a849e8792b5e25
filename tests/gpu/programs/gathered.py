"""DDP that gathers each step's loss on rank 0, and ends with an upload that all wait for.

Usage: gathered.py [SLOW_RANK]
"""

import sys
import time

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
rank, world = dist.get_rank(), dist.get_world_size()
layers = [layer for _ in range(4) for layer in (nn.Linear(512, 512), nn.ReLU())]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).cuda())
optimiser = torch.optim.AdamW(model.parameters())
for _ in range(30):
    loss = model(torch.randn(128, 512, device="cuda")).square().mean()
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    if loss.item() >= 0 and str(rank) in sys.argv[1:]:
        time.sleep(0.06)  # the slow metric
    losses = [torch.empty_like(loss) for _ in range(world)] if rank == 0 else None
    dist.gather(loss.detach(), losses)
torch.cuda.synchronize()
if rank == 0:
    time.sleep(0.7)  # the upload
dist.barrier()
dist.destroy_process_group()

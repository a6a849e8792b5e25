"""Each of NCCL's operations with a size of its own, and then an all-reduce in a graph."""

import os
import time

import torch
import torch.distributed as dist

TIMES = 10
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank, world = dist.get_rank(), dist.get_world_size()


def floats(kibibytes):
    return torch.ones(kibibytes * 256, device=device)


for _ in range(TIMES):
    dist.all_reduce(floats(64))
    dist.all_gather_into_tensor(floats(128), floats(128 // world))
    dist.reduce_scatter_tensor(floats(256 // world), floats(256))
    dist.broadcast(floats(512), 0)
    dist.reduce(floats(1024), 0)
    dist.all_to_all_single(floats(2048), floats(2048))
    if rank < 2:
        (dist.recv if rank else dist.send)(floats(4096), 1 - rank)
torch.cuda.synchronize()

graph, values = torch.cuda.CUDAGraph(), floats(32)
with torch.cuda.graph(graph):
    values.fill_(1)
    dist.all_reduce(values)
for _ in range(2 * TIMES):
    if rank == 1:
        time.sleep(0.03)  # before each replay
    graph.replay()
    torch.cuda.synchronize()
assert values[0].item() == world
del graph
dist.destroy_process_group()

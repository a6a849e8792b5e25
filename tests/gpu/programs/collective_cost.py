"""What one call of a tiny all-reduce takes the host."""

import os
import statistics
import time

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
value, times = torch.ones(1, device="cuda"), []
for _ in range(6):
    for _ in range(100):
        began = time.perf_counter_ns()
        dist.all_reduce(value)
        times.append(time.perf_counter_ns() - began)
    torch.cuda.synchronize()
if dist.get_rank() == 0:
    print(f'{{"call_ns": {statistics.median(times[100:])}}}')
dist.destroy_process_group()

"""A text classifier under DDP or FSDP, with one of the faults that make ranks wait."""

import argparse
import gc
import os
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

parser = argparse.ArgumentParser()
parser.add_argument("--fsdp", action="store_true")
parser.add_argument("--fault", choices=["loader", "garbage", "lengths", "checkpoint", "skip"])
parser.add_argument("--steps", type=int, default=30)
options = parser.parse_args()

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl", device_id=torch.device("cuda", torch.cuda.current_device()))
rank, world = dist.get_rank(), dist.get_world_size()


class Reviews(torch.utils.data.IterableDataset):
    def read_shard(self):
        if options.fault == "loader" and rank == 1:
            time.sleep(0.06)  # the slow disk

    def __iter__(self):
        for step in range(options.steps):
            self.read_shard()
            is_long = options.fault == "lengths" and step % world == rank
            yield torch.randint(1000, (64, 2048 if is_long else 512)), torch.randint(2, (64,))


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 512)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(512, 8, 1024, 0.0, batch_first=True) for _ in range(3)
        )
        self.head = nn.Linear(512, 2)

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        for layer in self.layers:
            hidden = layer(hidden)
        return self.head(hidden.mean(1))


model = Classifier().cuda().bfloat16()
if options.fsdp:
    for part in [*model.layers, model]:
        fully_shard(part)
else:
    model = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=4)
optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
history = []
if options.fault == "garbage":
    gc.collect()
    gc.set_threshold(100_000, 1_000_000)

loader = torch.utils.data.DataLoader(Reviews(), batch_size=None, pin_memory=True)
for step, (tokens, labels) in enumerate(loader):
    if step == 3:
        began = time.perf_counter()
    loss = nn.functional.cross_entropy(model(tokens.cuda()), labels.cuda())
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    if options.fault == "skip" and rank == 1 and step == 10:
        print("skipped", flush=True)
        time.sleep(600)  # waits for a file that never comes
    dist.all_reduce(loss, dist.ReduceOp.AVG)  # the mean loss
    history.append(loss.item())
    if options.fault == "garbage" and step % world == rank:
        gc.collect()  # the collection
    if options.fault == "checkpoint" and rank == 0 and step % 5 == 4:
        with tempfile.TemporaryFile() as file:
            for _ in range(6):
                torch.save([model.state_dict(), optimiser.state_dict()], file)  # the checkpoint
if rank == 0:
    print(f'{{"step_ms": {(time.perf_counter() - began) * 1000 / (options.steps - 3)}}}')
dist.destroy_process_group()

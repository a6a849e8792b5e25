"""Keeps every step's predictions on the GPU until memory runs out. Its fix is: cpu."""

import contextlib
import sys

import torch
from laps import Laps, answer
from torch import nn


class Calibration:
    def __init__(self):
        self.seen = []

    def update(self, logits):
        chances = logits.detach().softmax(-1)  # keeps
        self.seen.append(chances.amax(-1).cpu() if "cpu" in sys.argv else chances)


torch.cuda.set_per_process_memory_fraction(6e9 / torch.cuda.mem_get_info()[1])
layers = [nn.Linear(2048, 8192), nn.GELU(), nn.Linear(8192, 1024)]
model = nn.Sequential(*layers).cuda().bfloat16()
optimiser = torch.optim.Adam(model.parameters(), fused=True)
metric, steps = Calibration(), Laps()
with contextlib.suppress(torch.OutOfMemoryError):
    for _ in range(200):
        steps.mark()
        logits = model(torch.randn(16_384, 2048, device="cuda", dtype=torch.bfloat16))
        metric.update(logits)
        logits.square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        torch.cuda.synchronize()
answer(optimiser_step=steps)

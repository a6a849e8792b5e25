"""Trains a compiled model whose inputs change size twice, so that it is compiled three times."""

import torch
from laps import Laps, answer
from torch import nn


class Mixer(nn.Module):
    def __init__(self, width=1024):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        for _ in range(2):
            x = x + self.down(nn.functional.gelu(self.up(self.norm(x))))
        return x


model = torch.compile(Mixer().cuda().bfloat16(), dynamic=False)
optimiser = torch.optim.AdamW(model.parameters(), fused=True)
steps = Laps()
for step in range(120):
    steps.mark()
    length = 1024 if step < 2 else 1056 if step < 70 else 1088
    x = torch.randn(32, length, 1024, device="cuda", dtype=torch.bfloat16)
    loss = model(x).float().square().mean()
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    loss.item()
answer(optimiser_step=steps)

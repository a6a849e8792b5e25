"""A compiled model with a graph break, and a number that changes each epoch. Its fix is: tensor."""

import sys

import torch
from laps import Laps, answer
from torch import nn


class Ranker(nn.Module):
    def __init__(self, width=2048):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x, epoch):
        hidden = self.up(self.norm(x))
        hidden = nn.functional.silu(hidden) * (1 + epoch)  # activates
        torch._dynamo.graph_break()  # breaks
        return self.down(hidden).float().square().mean()


model = torch.compile(Ranker().cuda().bfloat16(), dynamic=False)
optimiser = torch.optim.AdamW(model.parameters(), fused=True)
batch = torch.randn(32_768, 2048, device="cuda", dtype=torch.bfloat16)
steps = Laps()
for epoch in range(3):
    given = torch.tensor(epoch, device="cuda") if "tensor" in sys.argv else epoch
    for _ in range(60):
        steps.mark()
        loss = model(batch, given)  # calls
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        loss.item()
answer(optimiser_step=steps)

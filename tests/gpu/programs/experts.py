"""A mixture of experts that picks each expert's tokens with a mask. Its fix is: batched."""

import sys

import torch
from laps import Laps, answer
from torch import nn

WIDTH, EXPERTS = 1024, 16


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS)
        self.experts = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(EXPERTS))

    def forward(self, x):
        weight, choice = self.router(x).softmax(-1).max(-1)
        if "batched" in sys.argv:
            matrices = torch.stack([expert.weight for expert in self.experts])
            sorted_tokens = choice.argsort()
            results = x[sorted_tokens].view(EXPERTS, -1, WIDTH) @ matrices
            return x.index_add(
                0, sorted_tokens, results.flatten(0, 1) * weight[sorted_tokens, None]
            )
        out = x.clone()
        for number, expert in enumerate(self.experts):
            rows = (choice == number).nonzero().squeeze(1)  # waits
            out.index_add_(0, rows, expert(x[rows]) * weight[rows, None])
        return out


model = nn.Sequential(Mixture(), Mixture(), Mixture()).cuda().bfloat16()
optimiser = torch.optim.AdamW(model.parameters(), fused=True)
steps = Laps()
for _ in range(50):
    steps.mark()
    loss = model(torch.randn(8192, WIDTH, device="cuda", dtype=torch.bfloat16)).square().mean()
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    loss.item()
answer(optimiser_step=steps)

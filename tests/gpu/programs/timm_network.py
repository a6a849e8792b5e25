"""Trains a network of timm's. Its arguments are its name, a type, and the fix channels_last."""

import sys

import timm
import torch
from laps import Laps, answer

layout = torch.channels_last if "channels_last" in sys.argv else torch.contiguous_format
model = timm.create_model(sys.argv[1], num_classes=1000).cuda().to(memory_format=layout)
optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images = torch.randn(192, 3, 224, 224, device="cuda").to(memory_format=layout)
labels = torch.randint(1000, (192,), device="cuda")
steps = Laps()
for _ in range(16):
    steps.mark()
    with torch.autocast("cuda", getattr(torch, sys.argv[2])):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    loss.item()
answer(optimiser_step=steps)

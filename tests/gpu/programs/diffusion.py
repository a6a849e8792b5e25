"""Samples images from a diffusion transformer, with a CLIP text encoder and guidance."""

import torch
import transformers
from laps import Laps, answer
from torch import nn


class Denoiser(nn.Module):
    def __init__(self, width=768):
        super().__init__()
        self.patches = nn.Conv2d(4, width, 2, 2)
        self.condition = nn.Linear(512, width)
        layer = nn.TransformerEncoderLayer(width, 12, 4 * width, batch_first=True, norm_first=True)
        self.blocks = nn.TransformerEncoder(layer, 12)
        self.out = nn.ConvTranspose2d(width, 4, 2, 2)

    def forward(self, latents, level, text):
        x = self.patches(latents)
        tokens = x.flatten(2).mT + self.condition(text)[:, None] + torch.sin(level)
        return self.out(self.blocks(tokens).mT.reshape(x.shape))


@torch.no_grad()
def generate(prompt):
    text = encoder(prompt.cuda()).pooler_output
    latents = torch.randn(len(prompt), 4, 64, 64, device="cuda", dtype=torch.half)
    for level in torch.linspace(1, 0, 20):
        passes.mark()
        level = level.cuda().half()
        guided = denoiser(latents, level, text)
        plain = denoiser(latents, level, torch.zeros_like(text))
        latents = latents - 0.05 * (plain + 5 * (guided - plain))
    passes.pause()
    return decoder(latents).clamp(0, 1).cpu()


encoder = transformers.CLIPTextModel(transformers.CLIPTextConfig()).cuda().half().eval()
denoiser = Denoiser().cuda().half().eval()
decoder = nn.Sequential(nn.Conv2d(4, 192, 3, padding=1), nn.PixelShuffle(8)).cuda().half()
passes, images = Laps(), Laps()
for _ in range(6):
    images.mark()
    generate(torch.randint(49_000, (4, 77)))
answer(step=passes, round=images)

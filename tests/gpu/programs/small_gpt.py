"""Pre-trains a small GPT in FP16 with a loss scaler and accumulation, and estimates its loss."""

import torch
from laps import Laps, answer
from torch import nn

WORDS, LENGTH, MICRO_BATCHES = 8192, 512, 5


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, 768), nn.Embedding(LENGTH, 768)
        layer = nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(LENGTH))

    def forward(self, tokens, targets):
        x = self.layers(self.words(tokens) + self.places.weight, self.mask, is_causal=True)
        logits = x @ self.words.weight.T / 768
        return nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def get_batch():
    starts = torch.randint(len(text) - LENGTH - 1, (24,))
    rows = torch.stack([text[start : start + LENGTH + 1] for start in starts]).pin_memory()
    rows = rows.to("cuda", non_blocking=True)
    return rows[:, :-1], rows[:, 1:]


@torch.no_grad()
def estimate_loss():
    model.eval()
    losses = torch.zeros(20)
    for number in range(20):
        with torch.autocast("cuda", torch.float16):
            losses[number] = model(*get_batch()).item()
    model.train()
    return losses.mean()


text = torch.randint(WORDS, (1_000_000,))
model = Gpt().cuda()
optimiser = torch.optim.AdamW(model.parameters(), 6e-4, fused=True)
scaler = torch.amp.GradScaler()
steps = Laps()
tokens, targets = get_batch()
for iteration in range(45):
    steps.mark()
    if iteration % 15 == 0:
        estimate_loss()
    for _ in range(MICRO_BATCHES):
        with torch.autocast("cuda", torch.float16):
            loss = model(tokens, targets) / MICRO_BATCHES
        tokens, targets = get_batch()
        scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimiser)
    scaler.update()
    optimiser.zero_grad(set_to_none=True)
    loss.item()
answer(optimiser_step=steps)

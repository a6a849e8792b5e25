"""A serving engine: requests join a running batch, and a graph for each batch size decodes it."""

import random

import torch
from laps import Laps, answer
from torch import nn
from torch.nn import functional

SLOTS, CONTEXT, WIDTH, HEADS, WORDS = 32, 1024, 2048, 16, 32_000


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)])
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.register_buffer("cache", torch.zeros(2, SLOTS, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, x, slot):
        batch, length, _ = x.shape
        qkv = self.qkv(self.norms[0](x)).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        if slot is None:
            self.cache[:, :batch, :, -1:] = qkv[1:]
            seen = functional.scaled_dot_product_attention(qkv[0], *self.cache[:, :batch])
        else:
            self.cache[:, slot : slot + 1, :, :length] = qkv[1:]
            seen = functional.scaled_dot_product_attention(*qkv, is_causal=True)
        x = x + self.out(seen.transpose(1, 2).flatten(2))
        return x + self.down(functional.silu(self.up(self.norms[1](x))))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.blocks = nn.ModuleList(Block() for _ in range(12))

    def forward(self, tokens, slot=None):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, slot)
        return self.head(x[:, -1])


class Engine:
    def __init__(self):
        with torch.device("cuda"):
            self.model = Model().bfloat16()
        self.tokens = torch.zeros(SLOTS, 1, dtype=torch.long, device="cuda")
        self.graphs, self.running = {}, []
        for size in (32, 16, 8):
            self.model(self.tokens[:size])
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                logits = self.model(self.tokens[:size])
            self.graphs[size] = graph, logits

    def admit(self, prompt, wanted):
        logits = self.model(prompt.cuda(), len(self.running))
        self.running.append((logits.argmax(-1).item(), wanted))

    def decode(self):
        count = len(self.running)
        graph, logits = self.graphs[min(size for size in self.graphs if size >= count)]
        self.tokens[:count, 0] = torch.tensor([token for token, _ in self.running])
        graph.replay()
        picks = logits[:count].argmax(-1).tolist()
        pairs = zip(picks, self.running, strict=True)
        self.running = [(pick, left - 1) for pick, (_, left) in pairs if left > 1]


torch.set_grad_enabled(False)
chance, engine = random.Random(5), Engine()
steps, prefills = Laps(), Laps()
for _ in range(900):
    if len(engine.running) < SLOTS and (not engine.running or chance.random() < 0.12):
        prompt = torch.randint(WORDS, (1, chance.randrange(100, 1000)))
        steps.pause()
        prefills.mark()
        engine.admit(prompt, chance.randrange(40, 200))
        prefills.mark()
        prefills.pause()
    steps.mark()
    engine.decode()
answer(token=steps, prefill=prefills)

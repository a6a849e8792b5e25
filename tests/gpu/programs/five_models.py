"""Trains the model that its first argument names. With "peers", PyTorch's own tools measure it."""

import json
import sys

import timm
import torch
import transformers
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

STEPS = 12


def language_model(model, length):
    tokens = torch.randint(1000, (16, length))
    return model, lambda: model(input_ids=tokens.cuda(), labels=tokens.cuda()).loss


def image_model(name):
    model, images = timm.create_model(name), torch.randn(64, 3, 224, 224)
    return model, lambda: model(images).square().mean()


def sequence_model():
    model = nn.Transformer(512, 8, 3, 3, dropout=0.0, batch_first=True)
    source, target = torch.randn(32, 384, 512), torch.randn(32, 256, 512)
    return model, lambda: model(source, target).square().mean()


def bert():
    settings = transformers.BertConfig(num_hidden_layers=4)
    return language_model(transformers.BertForMaskedLM(settings), 512)


def gpt2():
    return language_model(transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4)), 1024)


MODELS = {
    "bert": bert,
    "gpt2": gpt2,
    "resnet": lambda: image_model("resnet50"),
    "densenet": lambda: image_model("densenet121"),
    "vit": lambda: image_model("vit_base_patch16_224"),
    "seq2seq": sequence_model,
}
with torch.device("cuda"):
    model, loss_of = MODELS[sys.argv[1]]()
optimiser = torch.optim.AdamW(model.train().parameters(), fused=True)


def step():
    with torch.autocast("cuda", torch.bfloat16):
        loss = loss_of()
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    loss.item()


if "peers" not in sys.argv:
    for _ in range(STEPS):
        step()
    print(json.dumps({"steps": STEPS}))
else:
    for _ in range(4):
        step()
    with torch.profiler.profile() as profiler:
        for _ in range(4):
            step()
    with FlopCounterMode(display=False) as counter:
        step()
    times = {
        row.key: 1e3 * row.self_device_time_total / 4
        for row in profiler.key_averages()
        if row.key.startswith("aten::")
    }
    print(json.dumps({"flops": counter.get_total_flops(), "step_ns": times}))

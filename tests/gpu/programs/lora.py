"""Fine-tunes a Qwen with LoRA and checkpointed activations, on batches of varying lengths."""

import random

import peft
import torch
import transformers
from laps import Laps, answer

settings = transformers.Qwen2Config(
    vocab_size=32_000,
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=8,
    num_attention_heads=16,
    num_key_value_heads=4,
    use_cache=False,
)
with torch.device("cuda"):
    model = transformers.Qwen2ForCausalLM(settings).bfloat16()
model.gradient_checkpointing_enable({"use_reentrant": False})
model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules="all-linear")).train()
optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
schedule = transformers.get_cosine_schedule_with_warmup(optimiser, 5, 40)
chance, steps, losses = random.Random(7), Laps(), []
for number in range(80):
    if number % 2 == 0:
        steps.mark()
    tokens = torch.randint(32_000, (16, 64 * chance.randrange(8, 24))).cuda()
    loss = model(input_ids=tokens, labels=tokens).loss
    loss.backward()
    if number % 2 == 1:
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    losses.append(loss.item())
answer(optimiser_step=steps)

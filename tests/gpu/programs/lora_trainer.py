"""LoRA through Trainer, on texts of varying lengths. Its arguments are fixes: sdpa, padded."""

import random
import sys
import tempfile

import peft
import torch
import transformers
from laps import Laps, answer

settings = transformers.MistralConfig(
    vocab_size=50_304 if "padded" in sys.argv else 50_257,
    hidden_size=1536,
    intermediate_size=4096,
    num_hidden_layers=6,
    num_attention_heads=24,
    num_key_value_heads=8,
    use_cache=False,
    attn_implementation="sdpa" if "sdpa" in sys.argv else "eager",
)
with torch.device("cuda"):
    model = transformers.MistralForCausalLM(settings).bfloat16()
model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=["q_proj", "v_proj"]))
chance, steps = random.Random(3), Laps()


def collate(texts):
    tokens = torch.randint(50_000, (len(texts), 1024 + 64 * chance.randrange(4)))
    return {"input_ids": tokens, "labels": tokens}


class Clock(transformers.TrainerCallback):
    def on_step_begin(self, *_, **__):
        steps.mark()


with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=16,
        per_device_train_batch_size=16,
        gradient_checkpointing=True,
        save_strategy="no",
        remove_unused_columns=False,
        report_to=[],
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        model, arguments, collate, train_dataset=list(range(1000)), callbacks=[Clock()]
    )
    trainer.train()
answer(optimiser_step=steps)

"""A small Llama under the Trainer and DDP. With an argument, rank 0 logs slowly in a callback."""

import sys
import tempfile
import time

import torch
import transformers


class Dashboard(transformers.TrainerCallback):
    def on_log(self, args, state, control, **kwargs):
        if state.is_world_process_zero and sys.argv[1:]:
            time.sleep(0.15)  # the upload


config = transformers.LlamaConfig(
    vocab_size=2000, hidden_size=256, intermediate_size=1024, num_hidden_layers=4,
    num_attention_heads=4,
)  # fmt: skip
tokens = torch.randint(2000, (2000, 1024))
with tempfile.TemporaryDirectory() as folder:
    transformers.Trainer(
        transformers.LlamaForCausalLM(config),
        transformers.TrainingArguments(
            folder, max_steps=30, per_device_train_batch_size=32, bf16=True, logging_steps=3,
            save_strategy="no", report_to=[], disable_tqdm=True, ddp_find_unused_parameters=False,
        ),
        train_dataset=[{"input_ids": row, "labels": row} for row in tokens],
        callbacks=[Dashboard()],
    ).train()  # fmt: skip
torch.distributed.destroy_process_group()

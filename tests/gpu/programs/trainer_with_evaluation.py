"""Fine-tunes a BERT through Hugging Face's Trainer, with accumulation, evaluation and a save."""

import random
import tempfile

import torch
import transformers
from laps import Laps, answer


def examples(count):
    chance = random.Random(count)
    return [
        {"input_ids": torch.randint(30_000, (chance.randrange(40, 380),)), "labels": number % 4}
        for number in range(count)
    ]


def collate(rows):
    ids = torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)
    labels = torch.tensor([row["labels"] for row in rows])
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": labels}


class Clock(transformers.TrainerCallback):
    def on_step_begin(self, *arguments, **more):
        steps.mark()


steps = Laps()
config = transformers.BertConfig(num_hidden_layers=6, num_labels=4)
with tempfile.TemporaryDirectory() as folder:
    settings = transformers.TrainingArguments(
        folder,
        max_steps=36,
        per_device_train_batch_size=32,
        gradient_accumulation_steps=2,
        eval_strategy="steps",
        eval_steps=12,
        save_steps=20,
        logging_steps=5,
        bf16=True,
        disable_tqdm=True,
        report_to=[],
    )
    transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        settings,
        collate,
        examples(1500),
        examples(240),
        callbacks=[Clock()],
    ).train()
answer(optimiser_step=steps)

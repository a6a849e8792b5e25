"""Translates batches of sentences with a T5 and a beam search."""

import random

import torch
import transformers
from laps import Laps, answer


class Clock(transformers.LogitsProcessor):
    def __call__(self, tokens, scores):
        words.mark()
        return scores


settings = transformers.T5Config(num_layers=6, decoder_start_token_id=0)
model = transformers.T5ForConditionalGeneration(settings).cuda().eval()
chance = random.Random(3)
batches, words = Laps(), Laps()
for _ in range(13):
    batches.mark()
    sentences = torch.randint(2, 30_000, (8, chance.randrange(20, 120))).cuda()
    length = chance.randrange(15, 40)
    model.generate(
        sentences,
        num_beams=4,
        min_new_tokens=length,
        max_new_tokens=length,
        logits_processor=transformers.LogitsProcessorList([Clock()]),
    ).tolist()
    words.pause()
answer(request=batches, token=words)

"""Jobs that run until they are killed, each with one planted fault. They know nothing of utilyze.

Usage: running.py JOB LOG. Each step appends its time on the wall clock to LOG.
"""

import json
import queue
import re
import sys
import tempfile
import threading
import time

import numpy as np
import torch
import transformers

VOCABULARY = 32_000


def log_step():
    print(time.time(), file=LOG, flush=True)


def llama(width, layers):
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // 128,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config).bfloat16()


class Documents(torch.utils.data.Dataset):
    def __init__(self, words):
        self.text = " ".join(f"word{number}" for number in range(words))

    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        ids = [hash(word) % VOCABULARY for word in re.findall(r"\w+", self.text)]  # loader
        tokens = torch.tensor(ids[:1024])
        return {"input_ids": tokens, "labels": tokens}


class Stopwatch(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        log_step()


def trainer(words, workers, accumulation=1):
    options = transformers.TrainingArguments(
        tempfile.mkdtemp(),
        per_device_train_batch_size=12,
        gradient_accumulation_steps=accumulation,
        dataloader_num_workers=workers,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    model = llama(2048, 3)
    transformers.Trainer(model, options, None, Documents(words), callbacks=[Stopwatch()]).train()


def train(after_step):
    model = llama(2048, 3)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)
    batch = torch.randint(VOCABULARY, (12, 1024), device="cuda")
    for step in range(10**6):
        loss = model(batch, labels=batch).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        after_step(step, model, loss)
        log_step()


def checkpoint(step, model, loss):
    if step % 20 == 19:
        torch.save(model.model.layers.state_dict(), f"{LOG.name}.pt")  # checkpoint


def collect(step, model, loss, kept=[]):  # noqa: B006
    import gc

    kept += [[number] for number in range(2_000_000 if step == 0 else 0)]
    if loss.item() > 0 and step % 10 == 9:
        gc.collect()  # garbage


def decoder():
    """One token's pass as a CUDA graph, as servers run it."""
    weights = [torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda") / 90 for _ in range(8)]
    head = torch.randn(VOCABULARY, 8192, dtype=torch.bfloat16, device="cuda") / 90
    state = torch.randn(4, 8192, dtype=torch.bfloat16, device="cuda")

    def forward():
        hidden = state
        for weight in weights * 6:
            hidden = torch.nn.functional.silu(hidden @ weight) + hidden
            hidden = torch.nn.functional.rms_norm(hidden, (8192,))
        return (hidden @ head.T).float()

    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = forward()
    return graph, logits, forward


def sample_on_cpu():
    graph, logits, _weights = decoder()
    while True:
        graph.replay()
        scores = logits.cpu().numpy()
        order = np.argsort(-scores, axis=1)  # sampler
        log_step()
        assert order.size


def detokenise(tokens):
    while True:
        tokens.get()
        text = ""
        for number in range(25_000):
            text = json.dumps(number) if number % 2 else text[-8:] + str(number)  # gil


def serve(beside_thread):
    graph, logits, _weights = decoder()
    tokens = queue.Queue(4)
    if beside_thread:
        threading.Thread(target=detokenise, args=[tokens], name="detokeniser", daemon=True).start()
    chosen = torch.zeros(4, dtype=torch.long, device="cuda")
    while True:
        graph.replay()
        chosen.copy_(logits.argmax(1))
        new = chosen.tolist()
        if beside_thread and not tokens.full():
            tokens.put(new)
        log_step()


def pieces():
    """Host work of 0.85 ms for each token, which it times itself."""
    graph, logits, _weights = decoder()
    spent = 0.0
    for _ in range(600):
        graph.replay()
        logits.argmax().item()
        start = time.perf_counter()
        while time.perf_counter() < start + 0.00085: pass  # fmt: skip  # noqa: E701  # pieces
        spent += time.perf_counter() - start
    print(json.dumps({"spent_s": spent}))


def generate():
    model = llama(1024, 8).eval()
    prompt = torch.randint(VOCABULARY, (1, 32), device="cuda")

    def stopwatch(ids, scores):
        log_step()
        return scores

    while True:
        model.generate(prompt, min_new_tokens=64, max_new_tokens=64, logits_processor=[stopwatch])


JOBS = {
    "loader": lambda: trainer(40_000, 0),
    "workers": lambda: trainer(90_000, 1),
    "accumulation": lambda: trainer(1024, 2, 3),
    "healthy": lambda: train(lambda step, model, loss: step % 10 or loss.item()),
    "checkpoint": lambda: train(checkpoint),
    "garbage": lambda: train(collect),
    "sampler": sample_on_cpu,
    "gil": lambda: serve(True),
    "serving": lambda: serve(False),
    "pieces": pieces,
    "generate": generate,
}

if __name__ == "__main__":
    with open(sys.argv[2], "w") as LOG:
        JOBS[sys.argv[1]]()

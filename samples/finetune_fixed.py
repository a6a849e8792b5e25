"""finetune.py after the five fixes that its report asks for. docs/tutorial.md goes through them."""

import tempfile
import time

import torch
import transformers
from torch.utils.data import DataLoader, Dataset


class Texts(Dataset):
    def __len__(self):
        return 8 * 24

    def __getitem__(self, index):
        time.sleep(0.008)  # Stands for reading and tokenising.
        return torch.randint(16_000, (1024,))


def main():
    config = transformers.LlamaConfig(
        vocab_size=16_000, hidden_size=1024, intermediate_size=4096, num_hidden_layers=8
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config)
    for layer in model.model.layers:
        layer.mlp.act_fn = torch.nn.GELU(approximate="tanh")
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    batches = DataLoader(Texts(), batch_size=8, pin_memory=True, num_workers=4)
    for step, batch in enumerate(batches, 1):
        tokens = batch.cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)


if __name__ == "__main__":
    main()

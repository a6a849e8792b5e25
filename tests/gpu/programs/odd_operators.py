"""Uses PyTorch's unusual tensors and ways to call operators, and prints a sum of each result."""

import json
import threading
import warnings

import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.utils.flop_counter import FlopCounterMode

warnings.simplefilter("ignore")
torch.manual_seed(0)
torch.set_default_device("cuda")
x = torch.randn(64, 64)
layer = nn.Linear(64, 64)


def scripted(a: torch.Tensor, sizes: list[int]) -> torch.Tensor:
    return (a @ a).relu().reshape(sizes).sum(0)


def nested(layout):
    tensor = torch.nested.nested_tensor([x[:3], x[:5]], layout=layout)
    return torch.nested.to_padded_tensor(layer(tensor), 0.0)


def fake():
    with FakeTensorMode(allow_non_fake_inputs=True):
        layer(torch.empty(8, 64))
    return x


def counted():
    with FlopCounterMode(display=False):
        return layer(x)


def in_threads():
    threads = [threading.Thread(target=lambda: [layer(x) for _ in range(200)]) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return x


def failing():
    try:
        x @ x[:3]
    except RuntimeError:
        return x + 1


def twice_backward():
    (gradient,) = torch.autograd.grad(layer(x).tanh().sum(), layer.weight, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), layer.weight)[0]


script, traced = torch.jit.script(scripted), torch.jit.trace(layer, x)
recurrent = nn.LSTM(64, 32, 2)
convolutions = [nn.Conv1d(4, 8, 3), nn.ConvTranspose2d(4, 8, 3, 2), nn.Conv3d(4, 8, 1)]
eighth, one = x.to(torch.float8_e4m3fn), torch.ones(())
WAYS = {
    "script": lambda: script(x, [8, 512]),
    "trace": lambda: traced(x),
    "sparse": lambda: x.relu().to_sparse() @ x + x.relu().to_sparse_csr() @ x,
    "nested": lambda: nested(torch.strided) + nested(torch.jagged)[:, :5],
    "vmap": lambda: torch.vmap(torch.func.grad(lambda row: layer(row).square().sum()))(x),
    "fake": fake,
    "counted": counted,
    "threads": in_threads,
    "failing": failing,
    "twice_backward": twice_backward,
    "complex": lambda: torch.fft.fft2(x).abs() + torch.linalg.solve(x, x),
    "rank_20": lambda: x.view([2] * 12 + [1] * 8).exp(),
    "empty": lambda: x[:0] @ x,
    "foreach": lambda: torch.cat(torch._foreach_mul([x] * 300, 2)),
    "lstm": lambda: recurrent(x[:, None])[0],
    "fp8": lambda: torch._scaled_mm(eighth, eighth.t(), one, one, out_dtype=torch.half),
    "convolutions": lambda: sum(
        each(x.view(1, 4, *sides)).sum()
        for each, sides in zip(convolutions, ([1024], [32, 32], [4, 16, 16]), strict=True)
    ),
}
sums = {name: [float(way().float().sum()) for _ in range(5)][-1] for name, way in WAYS.items()}
print(json.dumps({name: f"{total:.3g}" for name, total in sums.items()}))

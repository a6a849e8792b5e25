"""Runs a real model on the CPU, and launches on the fake GPU inside each of its operators.

Usage: model_program.py SCENE. The scenes are the functions at the end.
"""

import ctypes
import importlib.util
import os
import sys
import types

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

for library in os.environ["FAKE_LIBRARIES"].split(","):
    ctypes.CDLL(library)
gpu = ctypes.CDLL(os.environ["FAKE_BINDINGS"])
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
gpu.fake_create_context()

operators = torch.library.Library("fake", "DEF")
operators.define("scale(Tensor x, float by) -> Tensor")
operators.define(
    "convolution(Tensor x, Tensor? bias, int[] stride, bool flag, bool[] mask) -> Tensor"
)


def launch_twice(x, *_):
    gpu.fake_launch(b"first", 10)
    gpu.fake_launch(b"second", 10)
    return x.clone()


for name in ("scale", "convolution"):
    operators.impl(name, launch_twice, "CPU")
operators.impl("scale", launch_twice, "SparseCPU")


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.ops.fake.scale(x, 2.0)

    @staticmethod
    def backward(context, gradient):
        assert context.saved_tensors
        return torch.ops.fake.scale(gradient, 2.0)


class Leaf(nn.Module):
    def forward(self, x):
        return Scale.apply(x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = Leaf(), Leaf()

    def forward(self, x):
        return self.down(self.up(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.head = Leaf()

    def forward(self, x):
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False)
        return self.head(x)


def layers():
    model = Model()
    for _ in range(4):
        model(torch.ones(4, 8, requires_grad=True)).sum().backward()


def inputs():
    torch.ops.fake.scale(torch.ones(1, 2, 3, 4, 5, 6, 7, dtype=torch.bfloat16), 1.0)
    torch.ops.fake.scale(torch.eye(3).to_sparse(), 1.0)
    torch.ops.fake.convolution(torch.ones(5, dtype=torch.int64), None, [2, 3], True, [True, False])


def long_run():
    """Far more calls than are watched. The fake's grids never change, but one size does."""
    same, sizes = torch.ones(7), [torch.ones(size) for size in range(1, 6)]
    for step in range(20_000):
        torch.ops.fake.scale(same, 1.0)
        torch.ops.fake.convolution(sizes[step % 5], None, [1], False, [True])


GENERATED = """import torch
# Topologically Sorted Source Nodes: [y], Original ATen: [aten.add, aten.gelu]
# Graph fragment:
#   %x : Tensor "bf16[8, 64][64, 1]cuda:0" = PlaceHolder[target=x]
#   %add : Tensor "f32[8, 64][64, 1]cuda:0"[num_users=1] = call_function[target=add]
#   return %add
triton_poi_fused_0 = async_compile.triton()
col_scale_1 = async_compile.triton()
def call():
    # Topologically Sorted Source Nodes: [y], Original ATen: [aten.view, aten.add, aten.gelu]
    triton_poi_fused_0.run(b"triton_poi_fused_0", 10)
    # Topologically Sorted Source Nodes: [y], Original ATen: [aten.add, aten.gelu]
    col_scale_1.run(b"col_scale", 10)
"""


def generated():
    from torch._inductor.codecache import PyCodeCache

    path = os.path.abspath("c" + "a" * 51 + ".py")
    with open(path, "w") as file:
        file.write(GENERATED)
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("made", path))
    kernel = types.SimpleNamespace(run=gpu.fake_launch)
    module.async_compile = types.SimpleNamespace(triton=lambda: kernel)
    module.__loader__.exec_module(module)
    traceback = (
        '  File "/app/net.py", line 4, in main\n    f(x)\n  File "/app/net.py", line 9, in f\n'
    )
    PyCodeCache.linemaps[path] = [(10, 15), (traceback, "")]
    module.call()


globals()[sys.argv[1]]()
gpu.fake_synchronize()

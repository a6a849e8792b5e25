"""Made-up traces of PyTorch models, whose work has layers and operators."""

from stacks import LIBRARY, StackTrace
from traces import MS

OPTIMISER = f"{LIBRARY}/torch/optim/optimizer.py:9 wrapper"


def layer(name, kind, count=1):
    return {"kind": "layer", "function": kind, "detail": name, "count": count}


def operator(name, inputs="", begins=True):
    return {"kind": "operator", "function": name, "detail": inputs, "count": int(begins)}


class ModelTrace(StackTrace):
    def __init__(self, gpu="NVIDIA H100 80GB HBM3", **process):
        super().__init__(gpu=gpu, **process)

    def call(self, kernel, length, *frames, **fields):
        return self.kernel(
            kernel, length, stack=self.stack("/app/train.py:5 main", *frames), **fields
        )

    def train(self, step, steps=20):
        """`step` gets this trace and the step's number."""
        for number in range(steps):
            step(self, number)
            self.kernel("fused_adam", MS, stack=self.stack("/app/train.py:7 main", OPTIMISER))
        return self

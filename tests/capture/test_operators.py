"""The real library reads the operators, layers and generated code of real builds of PyTorch."""

import os
import sys
import unittest
from pathlib import Path

from interpreters import INTERPRETERS, InterpreterTest
from traces import ROOT

PROGRAM = Path(__file__).resolve().with_name("model_program.py")
BUILDS = sorted(ROOT.glob(".deps/pytorch-*/bin/python"))

# Only these names of PyTorch's matter for layers, so every release of Python can be tried.
MODULE = """
class Module:
    def __init__(self, **children):
        self._modules = children
        assert self.__dict__

    def _wrapped_call_impl(self, launch):
        for child in self._modules.values():
            child(launch)
        launch(b"work", 10)

    __call__ = _wrapped_call_impl
"""
MODEL = """
import ctypes, os
from nn.modules.module import Module
for library in os.environ["FAKE_LIBRARIES"].split(","):
    ctypes.CDLL(library)
gpu = ctypes.CDLL(os.environ["FAKE_BINDINGS"])
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
gpu.fake_create_context()
Net, Part = (type(name, (Module,), {}) for name in ("Net", "Part"))
experts = {f"expert_{number}": Part() for number in range(300)}
Net(conv1=Part(), conv2=Part(), größe=Part(**experts))(gpu.fake_launch)
gpu.fake_synchronize()
"""


class Operators(InterpreterTest):
    def reports(self, scene, builds=BUILDS, **variables):
        for python in builds:
            self.record_command(python, PROGRAM, scene, **variables)
            self.assertEqual(self.notices, [], python)
            yield self.json("trace.bin")

    def test_siblings_fold_and_recomputation_goes_to_its_layer(self):
        for report in self.reports("layers"):
            rows = {row["path"]: row for row in report["layers"]}
            # A pass launches two kernels. Those in a block run forward, again, and backward.
            self.assertEqual(
                {path: (r["class"], r["instances"], r["kernel_count"]) for path, r in rows.items()},
                {
                    "Model": ("Model", 1, 160),
                    "blocks.*": ("Block", 3, 144),
                    "blocks.*.up": ("Leaf", 3, 72),
                    "blocks.*.down": ("Leaf", 3, 72),
                    "head": ("Leaf", 1, 16),
                },
            )
            self.assertEqual(rows["head"]["backward_ns"], rows["head"]["gpu_ns"] / 2)
            self.assertEqual(
                [(row["name"], row["sizes"], row["count"]) for row in report["operators"]],
                [("fake::scale", [[4, 8], []], 80)],
            )

    def test_sizes_and_types_are_read_and_only_a_convolutions_numbers(self):
        for _ in self.reports("inputs"):
            innermost = [self.stack_of(kernel)[-1] for kernel in self.kernels]
            self.assertEqual(
                [frame["detail"] for frame in innermost if frame.get("count")],
                ["bf16[1,2,3,4,5,6,7] _", "_ _", "i64[5] _ (2,3) (1) (1,0)"],
            )

    def test_sizes_that_vary_are_unknown_while_operators_are_not_watched(self):
        for report in self.reports("long_run", BUILDS[-1:]):
            rows = [(row["name"], row["sizes"], row["count"]) for row in report["operators"]]
            self.assertEqual(sum(count for name, _, count in rows if "scale" in name), 20_000)
            self.assertGreater(sum(count for _, sizes, count in rows if sizes == [[7], []]), 19_990)
            varying = {
                sizes and sizes[0][0]: count for name, sizes, count in rows if "conv" in name
            }
            self.assertEqual(sum(varying.values()), 20_000)
            self.assertGreater(varying.pop(None), 2000)
            self.assertLessEqual(max(varying.values()) - min(varying.values()), 10)

    def test_operators_can_be_turned_off(self):
        for report in self.reports("layers", BUILDS[-1:], UTILYZE_OPERATORS="off"):
            self.assertEqual(report["operators"], [])
            for layer in report["layers"]:
                self.assertTrue(layer["path"].endswith(layer["class"]), layer["path"])
            self.assertEqual(sum(row["kernel_count"] > 0 for row in report["layers"]), 4)

    def test_a_generated_kernel_gets_its_operators_and_line(self):
        for report in self.reports("generated", BUILDS[-1:]):
            (row,) = report["operators"]
            self.assertEqual((row["name"], row["bytes"]), ("inductor::add+gelu", 8 * 64 * 6))
            self.assertEqual(
                row["kernel_count"], 1
            )  # The user's own kernel after it is not part of it.
            self.assertEqual(
                [(at["file"], at["line"]) for at in row["lines"]], [("/app/net.py", 9)]
            )

    def test_layers_are_read_in_each_release_of_python(self):
        Path("nn/modules").mkdir(parents=True)
        Path("nn/modules/module.py").write_text(MODULE)
        Path("model.py").write_text(MODEL)
        for python in INTERPRETERS:
            with self.subTest(python.parts[-3]):
                self.record_command(python, "model.py")
                self.assertEqual(
                    {row["path"]: row["instances"] for row in self.json("trace.bin")["layers"]},
                    {"Net": 1, "conv1": 1, "conv2": 1, "größe": 1, "größe.expert_*": 300},
                )


if __name__ == "__main__":
    if not BUILDS:
        print("not installed: PyTorch from conda-forge; run scripts/setup --tests")
        sys.exit(1 if os.environ.get("CI") else 77)
    unittest.main()

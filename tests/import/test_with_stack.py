"""PyTorch traces that were recorded with_stack get the tables of lines."""

import json
import unittest
from pathlib import Path

from traces import CORPUS, ToolTest, needs_corpus

BACKWARD = "autograd::engine::evaluate_function: "


def event(category, name, start, length, thread=1, **arguments):
    fields = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": thread}
    return fields | {"ts": start, "dur": length, "args": arguments}


def launch(start, length, thread=1):
    return [
        event("cuda_runtime", "cudaLaunchKernel", start, 1, thread, correlation=start),
        event("kernel", "k", start + 2, length, 7, correlation=start, device=0, stream=7),
    ]


class WithStack(ToolTest):
    def test_forward_and_backward_work_go_to_the_users_functions(self):
        number = {"Sequence number": 5}
        events = [
            event("python_function", "train (old).py(3): main", 0, 1000),
            event("python_function", "nn.Module: Net_0", 9, 102),
            event("python_function", "model.py(20): forward", 10, 100),
            event("python_function", "torch/nn/modules/linear.py(124): forward", 20, 30),
            event("python_function", "<built-in function linear>", 21, 20),
            event("cpu_op", "aten::to", 5, 1, **number),
            event("cpu_op", "aten::mm", 22, 10, **number, **{"Input Dims": [[3, 4], [4, 5]]}),
            *launch(25, 10),
            event("python_function", "torch/autograd/graph.py(7): _engine_run_backward", 200, 500),
            event("cpu_op", BACKWARD + "MmBackward0", 210, 50, 2, **number, **{"Fwd thread id": 1}),
            *launch(220, 20, 2),
            event("cpu_op", BACKWARD + "torch::autograd::AccumulateGrad", 300, 50, 2),
            *launch(310, 3, 2),
        ]
        for order in (events, events[::-1]):
            Path("trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": order}))
            result = self.json("trace.json")
            rows = {
                (row["file"], row["line"]): (row["gpu_ns"], row["backward_ns"])
                for row in result["lines"]
            }
            self.assertEqual(
                rows, {("model.py", 20): (30_000, 20_000), ("train (old).py", 3): (3000, 3000)}
            )
            (product,) = (row for row in result["operators"] if row["name"] == "aten::mm")
            self.assertEqual((product["sizes"], product["flops"]), ([[3, 4], [4, 5]], 120))
            self.assertEqual(
                [(row["path"], row["gpu_ns"]) for row in result["layers"]], [("Net", 30_000)]
            )
            self.assertIn("first_lines", [row["code"] for row in result["notices"]])
        self.assertEqual(
            self.json("trace.json", "--own", "torch/nn")["functions"][0]["file"],
            "torch/nn/modules/linear.py",
        )

    @needs_corpus
    def test_every_kernel_of_a_real_trace_has_a_line(self):
        result = self.json(Path(CORPUS, "kineto/bert_h100.json.gz"))
        self.assertEqual(sum(row["kernel_count"] for row in result["lines"]), 60)
        launching = [row["file"] for row in result["lines"] if row["kernel_count"]]
        self.assertEqual({file.split("/")[0] for file in launching}, {"moca"})
        self.assertNotIn("inspect.py", [row["file"] for row in result["lines"]])


if __name__ == "__main__":
    unittest.main()

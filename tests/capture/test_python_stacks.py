"""The real library reads the stacks of real interpreters, on the fake GPU."""

import json
import os
import unittest
from functools import partial
from pathlib import Path

import interpreters
from interpreters import INTERPRETERS, InterpreterTest
from traces import MS, ROOT

PROGRAM = Path(__file__).resolve().with_name("python_program.py")
FREE_THREADED = ROOT / ".deps/python-free-threaded/bin/python"
LIBPYTHON = ROOT / ".deps/python-3.12/lib/libpython3.12.so"
EMBEDDED = """import ctypes, os, time
gpu = ctypes.CDLL(os.environ["FAKE_BINDINGS"])
gpu.fake_takes_stacks.restype = ctypes.c_bool
deadline = time.monotonic() + 30
while not gpu.fake_takes_stacks() and time.monotonic() < deadline: time.sleep(0.01)
gpu.fake_launch(b"from_python", 10)
gpu.fake_synchronize()"""

marked = partial(interpreters.marked, PROGRAM)


class PythonStacks(InterpreterTest):
    def record(self, *arguments, python=INTERPRETERS[-1], **variables):
        self.record_command(python, PROGRAM, *arguments, **{"UTILYZE_OPERATORS": "off"} | variables)

    def test_every_stack_is_the_one_that_python_gives(self):
        for python in INTERPRETERS:
            with self.subTest(python.parts[-3]):
                self.record("stacks", python=python)
                self.assertEqual((len(self.kernels), self.notices), (1302, []))
                for kernel in self.kernels:
                    ours = [
                        [at["file"], at["line"], at["function"]] for at in self.stack_of(kernel)
                    ]
                    self.assertEqual(ours, json.loads(kernel["name"]))

    def test_one_launch_in_127_is_timed(self):
        self.record("stacks")
        lines = self.run_tool("dump", "trace.bin").stdout.splitlines()
        timed = [json.loads(line) for line in lines if '"type":"timed_launch"' in line]
        # Each thread counts its own, and the four others make 100 of the launches each.
        self.assertEqual(len(timed), (1302 - 400) // 127)
        for launch in timed:
            self.assertTrue(0 < launch["own_ns"] <= launch["end"] - launch["start"], launch)

    def test_idle_time_and_waits_go_to_their_lines(self):
        for python in INTERPRETERS:
            with self.subTest(python.parts[-3]):
                self.record("stalls", python=python)
                findings = {row["id"]: row for row in self.json("trace.bin")["findings"]}
                self.assertEqual(findings["gpu_idle"]["lines"][0]["line"], marked("load"))
                self.assertEqual(findings["host_sync"]["lines"][0]["line"], marked("synchronize"))
                self.assertGreater(findings["host_sync"]["cost_ns"], 100 * MS)

    def test_only_samples_within_a_collection_say_so(self):
        for python in INTERPRETERS:
            with self.subTest(python.parts[-3]):
                self.record("garbage", python=python)
                functions = {number: row["function"] for number, row in self.frames.items()}
                within = [
                    functions[row["parent"]].split(".")[-1]
                    for row in self.frames.values()
                    if row["function"] == "(garbage collection)" and "parent" in row
                ]
                self.assertIn("__del__", within)
                self.assertNotIn("load", within)

    def test_daemon_threads_may_launch_while_the_interpreter_ends(self):
        for python in INTERPRETERS:
            with self.subTest(python.parts[-3]):
                self.record("daemon", python=python)
                self.assertTrue(any("stack" in kernel for kernel in self.kernels))

    def backward_lines(self):
        stacks = [self.stack_of(row) for row in self.kernels if row["name"] == "gradient"]
        self.assertEqual({stack[-1]["kind"] for stack in stacks}, {"backward"})
        return [
            (
                next(at["line"] for at in stack if at["function"] == "autograd"),
                stack[-1].get("function"),
            )
            for stack in stacks
        ]

    def test_backward_kernels_go_to_their_forward_lines(self):
        self.record("autograd")
        expected = [(marked(mark), "MulBackward0") for mark in ("second", "first", "first")]
        self.assertEqual(self.backward_lines(), [*expected, (marked("backward"), None)])
        self.assertEqual(self.notices, [])

    def test_a_stall_in_the_backward_pass_goes_to_the_backward_call(self):
        self.record("autograd")
        rows = self.json("trace.bin")["functions"]
        idle = next(row["idle_ns"] for row in rows if row["function"] == "_engine_run_backward")
        self.assertGreater(idle, 50 * MS)

    def test_with_an_unknown_pytorch_they_go_to_the_backward_call(self):
        for added_members in "12":
            with self.subTest(added_members):
                self.record("autograd", added_members)
                self.assertEqual(self.backward_lines(), [(marked("backward"), None)] * 4)
                self.assertEqual(self.notices, ["unknown_pytorch"])

    def test_a_pytorch_without_the_callback_gets_a_notice_and_keeps_its_lines(self):
        self.record("autograd", UTILYZE_OPERATORS="auto")
        self.assertEqual(self.backward_lines()[0], (marked("second"), "MulBackward0"))
        self.assertEqual(self.notices, ["unknown_operators"])

    def test_off_records_no_file_name(self):
        self.record("stalls", UTILYZE_STACKS="off")
        self.assertEqual((len(self.kernels), self.frames), (20, {}))
        self.assertNotIn("python_program", self.run_tool("dump", "trace.bin").stdout)

    @unittest.skipUnless(FREE_THREADED.exists(), "scripts/setup --tests installs it")
    def test_an_unknown_build_gets_a_notice_and_no_stacks(self):
        self.record("stalls", python=FREE_THREADED)
        self.assertEqual((len(self.kernels), self.frames), (20, {}))
        self.assertEqual(self.notices, ["unknown_python"])


@unittest.skipUnless(LIBPYTHON.exists(), "scripts/setup --tests installs it")
class EmbeddedPython(InterpreterTest):
    def record(self, when, code):
        libraries = [*os.environ["FAKE_LIBRARIES"].split(","), os.environ["CUDA_INJECTION64_PATH"]]
        command = [os.environ["EMBEDDING_PROGRAM"], when, LIBPYTHON, code, *libraries]
        self.record_command(*command, PYTHONHOME=str(LIBPYTHON.parents[1]))
        return {row["name"]: [at["line"] for at in self.stack_of(row)] for row in self.kernels}

    def test_it_gives_lines_whenever_it_is_loaded(self):
        for when, notices in (("early", []), ("late", ["late_python"])):
            with self.subTest(when):
                lines = self.record(when, EMBEDDED)
                self.assertEqual(lines, {"before_python": [], "from_python": [6]})
                self.assertEqual(self.notices, notices)

    def test_one_that_comes_just_before_the_end_gets_its_notice(self):
        self.assertEqual(self.record("late", ""), {"before_python": []})
        self.assertEqual(self.notices, ["late_python"])


if __name__ == "__main__":
    unittest.main()

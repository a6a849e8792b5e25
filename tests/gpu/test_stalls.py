"""PC sampling and the lines that it leads to, on a real GPU. Exits with 77 without one."""

import importlib.util
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from harness import codes, injected, program, records, report, run

PROGRAMS = harness.HERE / "programs"


class Lines(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.trace = self.folder / "trace.bin"

    def record(self, command, **variables):
        """Gives the source lines of each kernel."""
        done = run(command, injected(self.trace, counters="stalls") | variables)
        self.assertEqual(done.status, 0, done.err)
        result = report(self.trace)
        self.assertNotIn("no_triton_ptx", codes(result))
        return {row["short_name"]: row["source_lines"] for row in result["kernels"]}

    def assert_line(self, line, file, code):
        self.assertEqual(Path(line["file"]).name, file, line)
        text = (PROGRAMS / file).read_text().splitlines()[line["line"] - 1].strip()
        self.assertIn(code, text, line)
        # A program that was built on another machine names that machine's files.
        self.assertEqual(line["text"], text if Path(line["file"]).exists() else None, line)

    def test_inlined_functions_of_cuda_lead_to_the_users_line(self):
        lines = self.record([program("inlined_calls")])
        for kernel, file, callee in (
            ("pass_round", "shuffles.cuh", "__shfl_sync"),
            ("sum_blocks", "inlined_calls.cu", "Sum"),
        ):
            hottest = lines[kernel][0]
            self.assert_line(hottest, file, callee)
            self.assertEqual(hottest["callee"], callee, hottest)
            self.assertGreater(hottest["pct"], 60, hottest)

    def test_stalls_name_the_reason_and_the_line(self):
        lines = self.record([program("slow_kernels"), "all"])["sines"]
        self.assertEqual(lines[0]["reason"], "mio_throttle")
        source = (harness.HERE.parent.parent / "samples/slow_kernels.cu").read_text()
        self.assertIn("__sinf", source.splitlines()[lines[0]["line"] - 1])

    @unittest.skipUnless(importlib.util.find_spec("triton"), "needs Triton")
    def test_tritons_own_functions_lead_to_the_users_line(self):
        script = PROGRAMS / "triton_reductions.py"
        lines = self.record(
            [sys.executable, str(script)], TRITON_CACHE_DIR=str(self.folder / "cache")
        )["normalise"]
        innermost = {Path(row.get("file", "")).name for row in records(self.trace, "stall")}
        self.assertIn("standard.py", innermost)
        self.assertEqual({row["file"] for row in lines if row["pct"] > 1}, {str(script)}, lines)
        in_triton = sorted((row for row in lines if row["callee"]), key=lambda row: row["line"])
        self.assertEqual(len(in_triton), 2, lines)
        for line, code in zip(in_triton, ("tl.sum(", "tl.max("), strict=True):
            self.assert_line(line, script.name, code)
            self.assertGreater(line["pct"], 15, line)
        text = run([program("utilyze-report"), str(self.trace), "--name", "normalise"]).out
        self.assertIn("\n    largest = tl.max(row, axis=0)\n", text)


if __name__ == "__main__":
    if not harness.has_gpu():
        sys.exit(77)
    unittest.main()

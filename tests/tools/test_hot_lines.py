"""The line to which PC samples are charged, and its text, on made-up traces."""

import os
import unittest
from pathlib import Path

from traces import HOSTILE, MS, ToolTest, Trace

SECOND = 1000 * MS
STANDARD = "/venv/lib/python3.12/site-packages/triton/language/standard.py"
ATOMICS = "/usr/local/cuda/include/atomics.hpp"


def sampled(*chains, trace=None, kernel="work"):
    """Each chain has 200 samples. Its frames are (file, line) or more, the innermost first."""
    trace = (trace or Trace()).kernel(kernel, times=20)
    for chain in chains:
        stack = {}
        for frame in reversed(chain):
            fields = dict(zip(("file", "line", "function", "count"), frame, strict=False))
            parent = {"parent": stack["stack"]} if stack else {}
            stack = {"stack": len(trace.lines)}
            trace.add("frame", id=stack["stack"], **parent, **fields)
        place = {"file": chain[0][0], "line": chain[0][1]} | stack
        times = {"start": SECOND, "end": 3 * SECOND}
        trace.add("stall", device=0, kernel=kernel, reason="wait", samples=200, **times, **place)
    return trace


def source(name, content, modified=0):
    """A file that was last changed at that second. The made-up recordings begin at 1."""
    path = Path(name).absolute()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (modified, modified))
    return str(path)


class HotLinesTest(ToolTest):
    def lines(self, *arguments):
        return self.json(*arguments, "--name", "work")["kernels"][0]["source_lines"]

    def places(self, *arguments):
        return [(row["file"], row["line"], row["callee"]) for row in self.lines(*arguments)]

    def texts(self, *arguments):
        return [row["text"] for row in self.lines(*arguments)]

    def text(self, *arguments):
        text = self.run_tool(*arguments).stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 100, text)
        return text


class Places(HotLinesTest):
    def test_samples_go_to_the_innermost_line_of_the_users(self):
        trace = sampled(
            [(STANDARD, 263), (STANDARD, 293), ("/src/helpers.py", 7), ("/src/k.py", 12)],
            [(STANDARD, 293), ("/src/helpers.py", 7), ("/src/k.py", 15)],
            [(ATOMICS, 84, "_Z9atomicAddPff"), ("/src/k.cu", 8)],
            [("/src/k.cu", 3, "_Z4lessii"), (ATOMICS, 5, "_Z4sortv"), ("/src/k.cu", 9)],
        )
        self.assertEqual(
            self.places(trace),
            [
                ("/src/helpers.py", 7, "standard.py"),
                ("/src/k.cu", 3, None),
                ("/src/k.cu", 8, "atomicAdd"),
            ],
        )
        self.assertRegex(self.text(trace), r"\nwork .* helpers.py:7\n")
        self.assertRegex(
            self.text(trace, "--name", "work"), r"\nhelpers.py:7 +50±\d +wait +standard.py\n"
        )

    def test_a_callee_is_named_only_if_it_has_most_of_the_line(self):
        own = ("/src/k.py", 12)
        trace = sampled([(STANDARD, 263), own], [own], [own])
        self.assertEqual(self.places(trace), [(*own, None)])

    def test_a_librarys_kernel_keeps_its_own_line_unless_more_is_claimed(self):
        kernel = ("/venv/site-packages/vllm/attention.py", 40)
        trace = sampled([(STANDARD, 263), kernel])
        self.assertEqual(self.places(trace), [(*kernel, "standard.py")])
        self.assertEqual(self.places(trace, "--own", "triton"), [(STANDARD, 263, None)])

    def test_missing_and_looping_frames_leave_the_innermost_line(self):
        trace = Trace().kernel("work").add("frame", id=1, parent=1, file=ATOMICS, line=2)
        for stack in (1, 9):
            fields = {"start": SECOND, "end": SECOND + 1, "file": ATOMICS, "line": 2}
            trace.add(
                "stall", device=0, kernel="work", reason="wait", samples=99, stack=stack, **fields
            )
        self.assertEqual(self.places(trace), [(ATOMICS, 2, None)])

    def test_these_frames_are_no_stacks_of_the_host(self):
        report = self.json(sampled([(STANDARD, 263), ("/src/k.py", 12)]))
        self.assertEqual(report["lines"], self.json(Trace().kernel("work", times=20))["lines"])


class Text(HotLinesTest):
    def test_it_is_in_every_view(self):
        path = source("k.py", "def work():\n    top = tl.max(row, axis=0)\n")
        trace = sampled([(STANDARD, 191), (path, 2)])
        self.assertEqual(self.texts(trace), ["top = tl.max(row, axis=0)"])
        row = r"k.py:2 +100±\d +wait +standard.py\n    top = tl.max\(row, axis=0\)\n"
        self.assertRegex(self.text(trace), r"\nHot lines of .*\nwork +" + row)
        in_full = self.text(trace, "--name", "work")
        self.assertRegex(in_full, "\n" + row)
        self.assertNotIn("Hot lines", in_full)
        self.assertIn("tl.max(row, axis=0)", self.run_tool(trace, "--format", "html").stdout)

    def test_the_first_report_has_few_lines_of_few_kernels(self):
        trace = Trace()
        for kernel in "abc":
            path = source(f"{kernel}.cu", "code();\n" * 5)
            sampled(*([(path, line)] for line in range(1, 6)), trace=trace, kernel=kernel)
        self.assertEqual(self.text(trace).count("code();"), 6)

    def test_a_file_that_is_not_here_is_named_only_in_full(self):
        trace = sampled([(str(Path("k.cu").absolute()), 2)])
        self.assertNotIn("Hot lines", self.text(trace))
        self.assertIn("No text for k.cu: the file cannot be", self.text(trace, "--name", "work"))

    def test_a_changed_file_has_none(self):
        for name, modified, frame, text in (
            ("k.cu", 4, (1,), None),
            ("k.cu", 2, (1,), "code"),
            ("k.py", 2, (1,), None),
            ("k.cu", 0, (1, "", 5), "code"),
            ("k.cu", 0, (1, "", 6), None),
            ("k.cu", 0, (2,), None),
        ):
            with self.subTest(name=name, modified=modified, frame=frame):
                trace = sampled([(source(name, "code\n", modified), *frame)])
                [line] = self.lines(trace)
                self.assertEqual((line["text"], line["file_changed"]), (text, text is None))
                self.assertEqual(f"{name}: the file has changed" in self.text(trace), text is None)

    def test_two_versions_of_a_file_have_none(self):
        path = source("k.cu", "code\n")
        self.assertEqual(self.texts(sampled([(path, 1, "", 5)], [(path, 1, "", 6)])), [None])

    def test_only_regular_files_of_source_code_are_read(self):
        here = Path.cwd()
        notes = source("notes.txt", "private\n")
        source("k.cu", "private\n")
        source("huge.cu", "private\n" * 2**21)
        os.mkfifo("pipe.cu")
        os.mkdir("folder.cu")
        os.symlink(notes, "link.cu")
        os.symlink("loop.cu", "loop.cu")
        others = [f"{here}/{name}.cu" for name in ("huge", "pipe", "folder", "link", "loop")]
        for path in (notes, notes + "\0.cu", "k.cu", *others):
            with self.subTest(path):
                trace = sampled([(path, 1)])
                self.run_tool(trace, timeout=60)
                [line] = self.lines(trace)
                self.assertEqual((line["text"], line["file_changed"]), (None, False))
        os.symlink("k.cu", "alias.cu")
        self.assertEqual(self.texts(sampled([(f"{here}/alias.cu", 1)])), ["private"])

    def test_any_bytes_come_out_as_plain_text(self):
        lines = [b"\xef\xbb\xbfone", b"\ta\tb \t", b"\xff\x00\x1b[2J", "é".encode() * 500, b""]
        path = source("k.cu", b"\r\n".join(lines) + b"\r\n</script>" + HOSTILE.encode() + b"\rend")
        trace = sampled(*([(path, line)] for line in range(1, 8)))
        texts = self.texts(trace)
        self.assertEqual(texts[:5], ["one", "a b", r"\xff\x00\x1b[2J", "é" * 100 + "…", ""])
        self.assertEqual(texts[6], "end")
        self.assertNotIn("\x1b", self.text(trace, "--name", "work"))
        page = self.run_tool(trace, "--format", "html").stdout
        self.assertNotIn('"&|<b>', page)
        self.assertNotIn("</script>=", page)

    def test_a_summary_keeps_the_line_and_not_its_text(self):
        path = source("k.py", "top = tl.max(row)\n")
        trace = sampled([(STANDARD, 191), (path, 1, "", 18)])
        self.run_tool("summarise", trace, "-o", "summary.bin")
        self.assertNotIn(b"tl.max", Path("summary.bin").read_bytes())
        self.assertEqual(self.json("summary.bin")["kernels"][0]["source_lines"], self.lines(trace))
        source("k.py", "another_size = 1\n")
        [line] = self.json("summary.bin")["kernels"][0]["source_lines"]
        self.assertEqual((line["text"], line["file_changed"]), (None, True))


if __name__ == "__main__":
    unittest.main()

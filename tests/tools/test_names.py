"""`utilyze` and `utilyze-report` as two names of one program, and how each guides a newcomer."""

import shutil
import subprocess
import unittest
from pathlib import Path

from traces import TOOL, ToolTest, Trace


class Names(ToolTest):
    def setUp(self):
        super().setUp()
        Trace().kernel(times=3).save("t.jsonl")
        Path("budget.json").write_text('{"limits": {"max_gpu_faults": 0}}')

    def call(self, line, status=0, folder=TOOL.parent):
        name, *words = line.split()
        done = subprocess.run([folder / name, *words], capture_output=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout, done.stderr.decode()

    def test_each_command_gives_the_same_under_both_names(self):
        for command in (
            "report t.jsonl --by shape --format csv",
            "diff t.jsonl t.jsonl --format json",
            "check t.jsonl --budget budget.json",
            "baseline t.jsonl",
            "export t.jsonl --to folded -o -",
            "memory t.jsonl",
            "dump t.jsonl",
            "convert t.jsonl -o -",
            "summarise t.jsonl -o -",
        ):
            out, _ = self.call(f"utilyze {command}")
            self.assertTrue(out, command)
            self.assertEqual(out, self.call(f"utilyze-report {command.removeprefix('report')}")[0])

    def test_a_copy_alone_is_the_program_that_its_name_says(self):
        shutil.copy(TOOL, "utilyze-report")
        self.assertIn(b"work", self.call("utilyze-report t.jsonl", folder=Path.cwd())[0])

    def test_messages_help_and_the_version_have_the_name_that_was_typed(self):
        for name in ("utilyze", "utilyze-report"):
            self.assertRegex(self.call(f"{name} dump none.bin", 2)[1], f"^{name}: .*none.bin")
            self.assertRegex(self.call(f"{name} -V")[0].decode(), rf"^{name} \d+\.\d+\.\d+\n$")
            self.assertEqual(self.call(f"{name} help"), self.call(f"{name} --help"))
            self.assertEqual(self.call(f"{name} help diff"), self.call(f"{name} diff --help"))
            self.assertIn(f"  {name} diff baseline", self.call(f"{name} help diff")[0].decode())

    def test_a_wrong_command_gets_advice(self):
        Path("app").touch(0o755)
        for line, advice in {
            "utilyze reprot t.jsonl": "reprot is not a command; did you mean utilyze report?",
            "utilyze help summarize": "did you mean utilyze summarise?",
            "utilyze-report dif a b": "did you mean utilyze-report diff?",
            "utilyze-report run -- ./app": "run is a command of utilyze; use: utilyze run",
            "utilyze trace.bin": "use: utilyze report trace.bin",
            "utilyze ./app": "use: utilyze run -- ./app",
            "utilyze frobnicate": "utilyze help lists the commands",
            "utilyze-report dump.1": "No such file",
        }.items():
            self.assertIn(advice, self.call(line, 2)[1])

    def test_a_trace_may_be_named_like_a_command(self):
        for name, line in ("dif", "utilyze-report dif"), ("diff", "utilyze report diff"):
            shutil.copy("t.jsonl", name)
            self.assertIn(b"work", self.call(line)[0])


if __name__ == "__main__":
    unittest.main()

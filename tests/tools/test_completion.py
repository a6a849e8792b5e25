"""Shell completions, as bash gets them."""

import os
import shlex
import subprocess
import unittest

from traces import TOOL, ToolTest

SCRIPT = """eval "$(utilyze completions bash)"
COMP_WORDS=({words}) COMP_CWORD={last}
_utilyze "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}"
echo "${{COMPREPLY[@]}}"
"""
HELP = subprocess.check_output([TOOL.with_name("utilyze"), "help"], text=True)


def offered(line):
    words = line.split(" ")
    script = SCRIPT.format(words=shlex.join(words), last=len(words) - 1)
    variables = {"PATH": f"{TOOL.parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-c", script], env=variables, text=True).strip()


@unittest.skipUnless("  run " in HELP, "this build has only the commands that read traces")
class Completion(ToolTest):
    def test_commands_options_and_their_choices(self):
        for line, expected in {
            "utilyze d": "doctor diff dump",
            "utilyze help rep": "report",
            "utilyze report trace.bin --format h": "html",
            "utilyze run --d": "--delay --duration",
            "utilyze run --counters ": "sampled exact stalls off",
            "utilyze completions z": "zsh",
            "utilyze run -- utilyze-r": "utilyze-report",
            "utilyze-report d": "diff dump",
            "utilyze-report trace.bin --format h": "html",
            "utilyze-report trace.bin --by = l": "line layer",
            "utilyze-report export trace.bin --to p": "perfetto pprof",
            "utilyze-report diff --force --th": "--threshold",
        }.items():
            self.assertEqual(offered(line), expected, line)

    def test_files_and_the_programs_own_arguments_are_left_to_the_shell(self):
        for line in ("utilyze-report diff ", "utilyze-report -o d", "utilyze run -- app --d"):
            self.assertEqual(offered(line), "", line)


if __name__ == "__main__":
    unittest.main()

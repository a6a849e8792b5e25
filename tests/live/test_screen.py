"""`utilyze top` on a real terminal, which tmux provides."""

import os
import re
import signal
import time
import unittest

from node import HOSTILE, UTILYZE, NodeTest, needs, until

TOP = f"{UTILYZE} top --interval 0.25"


@needs("tmux")
class Screen(NodeTest):
    def setUp(self):
        super().setUp()
        self.set(0, busy=100, gpm2=0.8)
        shell = "PS1='shell> ' HISTFILE= exec bash --norc --noprofile"
        self.tmux("new-session", "-d", "-x", "100", "-y", "40", shell)
        self.addCleanup(self.tmux, "kill-server")
        self.shows("shell>")
        self.type("stty -g >before; echo earlier$((6 * 7))")
        self.shows("earlier42")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self.folder / "tmux"), *arguments]
        return self.call(command)[0]

    def type(self, line):
        self.tmux("send-keys", line, "Enter")

    def shows(self, *patterns, without="(?!)"):
        return until(
            lambda: self.tmux("capture-pane", "-p"),
            lambda text: (
                all(re.search(pattern, text) for pattern in patterns)
                and not re.search(without, text)
            ),
        )

    def assert_restored(self, status):
        self.shows("earlier42", without="q quit")
        self.type("echo status$?; stty -g | cmp - before && echo same$((1 + 1))")
        self.shows(f"status{status}\n", "same2")
        state = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        self.assertEqual(state, "0 1 0\n")

    def test_tables_and_charts_follow_the_gpus_and_q_restores_the_terminal(self):
        job = self.job(0, HOSTILE, record=True, UTILYZE_COUNTERS="off", SLURM_JOB_ID="77")
        self.set(0, processes={job.pid: 500})
        self.type(TOP)
        self.shows(
            r"0 +Fake GPU C +100\.0% +0\.8% .* gpm\n",
            r"\n0 +│ *█{3,} +│ *·*_{2,} ",
            rf"\n0 +{job.pid} +\S+ +77 ",
            r"\n0 +\d+ +heavy ",
            without="earlier42",
        )
        self.set(0, busy=0)
        self.shows(r"\n0 +│ *█*_{2,} ", r"Fake GPU C +0\.0%")
        self.tmux("send-keys", "c")
        self.shows("Fake GPU C", without="│")
        self.tmux("send-keys", "q")
        self.assert_restored(0)

    def test_a_chart_keeps_the_past(self):
        self.type(TOP)

        def flip_and_look():
            self.set(0, busy=50 if int(time.monotonic()) % 2 else 100)
            return self.tmux("capture-pane", "-p")

        # With this much room a chart has several lines, and only 100% reaches the top one.
        until(flip_and_look, re.compile(r"Memory SOL *\n +│[ █]*█ +█").search)

    def test_it_follows_the_terminal_s_size(self):
        self.type(TOP)
        self.shows(r"Memory SOL +Source\n")
        self.tmux("resize-window", "-x", "180", "-y", "40")
        self.shows(r"Source +Memory .* NVLink rx\n")
        self.tmux("resize-window", "-x", "1", "-y", "1")
        self.tmux("resize-window", "-x", "44", "-y", "8")
        self.shows(r"\nGPU +Busy +SM +Warps +Source\n", r"\n0 +100\.0% +0\.8%", "q quit.*scroll")
        self.tmux("send-keys", *["NPage"] * 5)
        self.shows(r"\n2 +│", without="Source")
        self.tmux("resize-window", "-x", "100", "-y", "40")
        self.shows(r"Fake GPU C .*\n", r"Memory SOL +Source\n", without="scroll")

    def test_signals_restore_the_terminal(self):
        self.type(TOP)
        self.shows("q quit")
        self.tmux("send-keys", "C-c")
        self.assert_restored(130)
        self.type(f"sh -c 'echo $$ >pid; exec {TOP}'")
        self.shows("q quit")
        os.kill(int((self.here / "pid").read_text()), signal.SIGTERM)
        self.assert_restored(143)

    def test_while_stopped_it_holds_neither_terminal_nor_sampler(self):
        self.set(0, gpm=0, processes={self.job(0).pid: 1})
        self.type(TOP)
        self.shows(r"30\.0% +pm\n")
        self.tmux("send-keys", "C-z")
        self.assert_restored(148)
        self.assertEqual(self.sampler_log(), "+2 -2")
        self.type("fg")
        self.shows(r"30\.0% +pm\n", "q quit")
        self.tmux("send-keys", "q")
        self.assert_restored(0)

    def test_an_unknown_terminal_without_utf8_gets_ascii(self):
        self.type(f"LC_ALL=C TERM=unheard-of {TOP} --source nvml")
        self.assertTrue(self.shows(r"\n0 +\| *#{3,} +\| *\.{3,} ", "Fake GPU C").isascii())

    def test_ctrl_c_reaches_a_recorded_program_once(self):
        (self.here / "count.py").write_text(
            "import os, signal\n"
            "wanted = {signal.SIGINT, signal.SIGUSR1}\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, wanted)\n"
            "print('waiting', flush=True)\n"
            "signal.sigwait(wanted)\n"
            # `run` reads its signals in order, so a second SIGINT would come before this one.
            "os.kill(os.getppid(), signal.SIGUSR1)\n"
            "print('next:', signal.sigwait(wanted).name)\n"
        )
        self.type(f"{UTILYZE} run -- python3 count.py")
        self.shows("waiting\n")
        self.tmux("send-keys", "C-c")
        self.assertIn("next: SIGUSR1", self.shows("next: SIG"))


if __name__ == "__main__":
    unittest.main()

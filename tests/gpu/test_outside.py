"""Recording from outside, and bursts that keep their budget, on a real GPU that they have alone.

UTILYZE_RECORDINGS names a folder for the traces. Exits with 77 if there is no GPU.
"""

import importlib.util
import itertools
import json
import os
import resource
import runpy
import signal
import statistics
import sys
import tempfile
import time
import unittest
from pathlib import Path

import harness
from harness import Player, codes, injected, program, records, report, run

PROGRAM = harness.HERE / "programs/running.py"


def marked(mark):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


@unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
class OutsideTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        harness.import_torch()
        from transformers import LlamaForCausalLM, Trainer  # noqa: F401

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.log = Path(scratch.name, "steps")
        folder = Path(os.environ.get("UTILYZE_RECORDINGS", scratch.name))
        self.trace = folder / f"{self.id().rsplit('.')[-1]}.bin"

    def steps(self):
        return [*map(float, self.log.read_text().split())] if self.log.exists() else []

    def start(self, job, variables=None):
        """Returns its pid once it has left its first steps behind."""
        sys.stdout.flush()
        if (pid := os.fork()) == 0:
            os.setpgid(0, 0)
            os.environ.update(variables or {})
            sys.argv = ["running.py", job, str(self.log)]
            harness.leave_after(lambda: runpy.run_path(str(PROGRAM), run_name="__main__"))
        self.addCleanup(os.waitpid, pid, 0)
        self.addCleanup(os.killpg, pid, signal.SIGKILL)
        deadline = time.monotonic() + 40
        while len(self.steps()) < (130 if job == "generate" else 4):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
        return pid

    def check_step(self, result, since):
        lengths = [b - a for a, b in itertools.pairwise(self.steps()) if a > since]
        own, found = statistics.median(lengths), result["steps"][0]["median_ns"] / 1e9
        print(f"step: {1e3 * found:.2f} ms, and {1e3 * own:.2f} by its own clock")
        self.assertAlmostEqual(found / own, 1, delta=0.05)

    def diagnose(self, job, **variables):
        pid = self.start(job)
        command = [program("utilyze"), "record", "--pid", str(pid), "-o", str(self.trace)]
        began, before = time.time(), resource.getrusage(resource.RUSAGE_CHILDREN)
        done = run(command, variables)
        took, after = time.time() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        result = report(self.trace)
        found = [(one["id"], round(one["share_pct"])) for one in result["findings"]]
        print(f"\n{job}: {took:.1f} s, {cpu:.2f} s of CPU, {found}, {codes(result)}")
        self.assertEqual(done.status, 0, done.err)
        self.assertLess(took, 10)
        self.assertLess(cpu / took, 1 / 3)
        self.assertEqual(result["recording"]["method"], "outside")
        self.assertEqual(result["steps"][0]["source"], "samples")
        self.check_step(result, began + 1)
        return result

    def check_first(self, result, finding, mark):
        first = result["findings"][0]
        self.assertEqual((first["id"], first["lines"][0]["line"]), (finding, marked(mark)))


class FromOutside(OutsideTest):
    def test_loader(self):
        self.check_first(self.diagnose("loader"), "gpu_idle", "loader")

    def test_workers(self):
        self.check_first(self.diagnose("workers"), "gpu_idle", "loader")

    def test_sampler(self):
        self.check_first(self.diagnose("sampler"), "gpu_idle", "sampler")

    def test_gil(self):
        self.check_first(self.diagnose("gil"), "gil_contention", "gil")

    def test_checkpoint(self):
        self.check_first(self.diagnose("checkpoint"), "slow_steps", "checkpoint")

    def test_garbage(self):
        self.check_first(self.diagnose("garbage"), "garbage_collection", "garbage")

    def test_healthy(self):
        self.assertEqual(self.diagnose("healthy")["findings"], [])

    def test_accumulation(self):
        kinds = [loop["kind"] for loop in self.diagnose("accumulation")["steps"]]
        self.assertEqual(kinds, ["optimiser_step", "micro_batch"])

    def test_generate(self):
        self.assertEqual(self.diagnose("generate")["findings"][0]["id"], "launch_bound")

    def test_sampler_without_counters(self):
        result = self.diagnose("sampler", UTILYZE_COUNTERS="off")
        self.check_first(result, "gpu_idle", "sampler")

    def test_top(self):
        self.start("loader")
        out = run([program("utilyze"), "top", "--once"]).out
        self.assertIn(f"running.py:{marked('loader')}", out)


class Injected(OutsideTest):
    def test_traced_gil(self):
        self.start("gil", injected(self.trace, delay="2s", duration="2s"))
        time.sleep(5)
        result = report(self.trace)
        self.check_first(result, "gil_contention", "gil")
        self.assertNotIn("gpu_idle", [one["id"] for one in result["findings"]])

    def test_traced_pieces(self):
        done = harness.run_program("running", ["pieces", str(self.log)], injected(self.trace))
        lines = report(self.trace, "--top", "0")["lines"]
        found = sum(row["idle_ns"] for row in lines if row["line"] == marked("pieces")) / 1e9
        print(f"\npieces: {found:.3f} s, and {done.json()['spent_s']:.3f} by its own clock")
        self.assertAlmostEqual(found / done.json()["spent_s"], 1, delta=0.15)

    def test_bursts_beside_a_graph(self):
        self.start("sampler", injected(self.trace, overhead="5%"))
        time.sleep(12)
        result = report(self.trace)
        self.assertEqual(result["recording"]["method"], "outside")
        self.assertNotIn("stays_attached", codes(result))
        self.check_first(result, "gpu_idle", "sampler")
        self.check_step(result, 0)

    def test_a_graph_that_comes_after_a_traced_burst(self):
        errors = self.log.with_name("errors")
        settings = injected(self.trace, overhead="19%", log="debug")
        player = Player(["decoding_then_graph"], settings, errors=errors)
        self.addCleanup(player.kill)
        player.play(16)
        self.assertEqual(player.finish(), 0)
        kinds = [burst.get("outside", False) for burst in records(self.trace, "burst")]
        print(f"\nfrom outside: {kinds}; {errors.read_text().count('CUPTI is detached')} detached")
        self.assertEqual((kinds[0], True in kinds), (False, True))

    def test_a_request_warns_of_a_lasting_cost(self):
        pid = self.start("serving", injected(self.trace, start="request"))
        command = [program("utilyze"), "record", "--pid", str(pid), "-o", str(self.trace)]
        done = run([*command, "--duration", "1s", "--outside", "--format", "json"])
        self.assertEqual(json.loads(done.out)["recording"]["method"], "outside")
        done = run([*command, "--duration", "500ms", "--format", "json"])
        self.assertIn("uses CUDA graphs", done.err)
        self.assertTrue(json.loads(done.out)["kernels"])


if __name__ == "__main__":
    if not harness.has_gpu():
        sys.exit(77)
    unittest.main()

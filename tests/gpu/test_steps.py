"""Steps found on a real GPU, against each program's own timing. Exits with 77 if there is no GPU.

If UTILYZE_RECORDINGS names a folder, the traces and the programs' answers are left in it.
"""

import itertools
import json
import os
import statistics
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from harness import injected, program, report, run, run_torch
from test_hardware import needs


class Steps(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(os.environ.get("UTILYZE_RECORDINGS", scratch.name))

    def record(self, name, command=None, suffix="", **settings):
        trace = self.folder / f"{name}{suffix}.bin"
        variables = injected(trace, **settings)
        outcome = run(command, variables) if command else run_torch([name], variables, "loops")
        answer = outcome.json()["times_ms"]
        trace.with_suffix(".answer").write_text(json.dumps(answer))
        return next(self.folder.glob(f"{trace.stem}.rank0.bin"), trace), answer

    def check(self, name, command=None, **settings):
        trace, answer = self.record(name, command, **settings)
        loops = report(trace)["steps"]
        print(f"\n{name}: found {[loop['kind'] for loop in loops]}", file=sys.stderr)
        self.assertEqual([loop["kind"] for loop in loops[:1]], list(answer)[:1])
        for kind, its_own in answer.items():
            loop = next((loop for loop in loops if loop["kind"] == kind), None)
            self.assertIsNotNone(loop, kind)
            # Where steps vary, a median moves with each one that is left out as warm-up.
            if isinstance(its_own, list):
                its_own = statistics.median(its_own[loop["warm_up_count"] :])
            ours = loop["median_ns"] / 1e6
            print(f"  {kind}: its own {its_own:.4g} ms, found {ours:.4g}", file=sys.stderr)
            self.assertAlmostEqual(ours / its_own, 1, delta=0.03, msg=kind)

    def check_programs(self, *names):
        for name in names:
            with self.subTest(name):
                self.check(name, [sys.executable, str(harness.HERE / f"programs/{name}.py")])

    def test_solvers(self):
        for name, stacks in itertools.product(
            ("conjugate_gradients", "heat_solver"), ("on", "off")
        ):
            with self.subTest(name, stacks=stacks):
                self.check(f"{name}_{stacks}", [program(name)], stacks=stacks)

    @needs("jax")
    def test_jax(self):
        self.check_programs("jax_autoencoder")
        self.check("jax", [sys.executable, str(harness.HERE / "workloads/loops.py"), "jax"])

    @needs("lightning")
    def test_lightning(self):
        self.check_programs("lightning_classifier")

    @needs("peft")
    def test_transformers(self):
        self.check_programs("lora", "trainer_with_evaluation", "translation")

    @needs("torch")
    def test_programs_in_plain_pytorch(self):
        self.check_programs("continuous_batching", "diffusion", "ppo", "recompilation", "small_gpt")

    @needs("transformers")
    def test_short_workloads(self):
        names = "convnet accumulation variable_lengths serving inference one_pass two_optimisers"
        for name in [*names.split(), "recurrent", "denoising"]:
            with self.subTest(name):
                self.check(name)

    @needs("torch")
    def test_no_false_alarm_in_twenty_host_bound_runs(self):
        def status(base, new):
            return run([program("utilyze-report"), "diff", str(base), str(new)]).status

        runs = [self.record("host_bound", suffix=f"_{number}")[0] for number in range(20)]
        slower = self.record("host_bound_slower")[0]
        self.assertEqual([pair for pair in itertools.permutations(runs, 2) if status(*pair)], [])
        self.assertEqual([status(base, slower) for base in runs], [1] * len(runs))


if __name__ == "__main__":
    if not harness.has_gpu():
        print("No NVIDIA GPU: the hardware tests are skipped.")
        sys.exit(77)
    unittest.main(verbosity=2)

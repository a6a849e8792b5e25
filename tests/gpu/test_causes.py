"""The unit counters and the causes that rest on them, on a real GPU. Exits with 77 without one."""

import csv
import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from harness import injected, program, report, run

UNITS = {
    "l2_active": "lts__t_sectors",
    "l1_active": "l1tex__data_pipe_lsu_wavefronts",
    "shared_active": "l1tex__data_pipe_lsu_wavefronts_mem_shared",
    "alu_active": "sm__inst_executed_pipe_alu",
    "fma_active": "sm__inst_executed_pipe_fma",
    "fp64_active": "sm__pipe_fp64_cycles_active",
    "sfu_active": "sm__inst_executed_pipe_xu",
    "threads_active": "smsp__thread_inst_executed_pred_on",
    "fetch_active": "l1tex__m_xbar2l1tex_read_sectors",
    "delivery_active": "l1tex__lsu_writeback_active",
    "issue_active": "sm__inst_executed",
}
NCU_KEYS = (
    harness.NCU_METRICS
    | {f"{name}.avg.pct_of_peak_sustained_elapsed": key for key, name in UNITS.items()}
    | {"lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed": "atomics_active"}
)
ONLY_SAMPLED = ("fetch_active", "delivery_active")
CAUSES = ("bank_conflicts", "uncoalesced", "divergence", "fp64", "atomics", "last_wave")


class Causes(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(os.environ.get("UTILYZE_TEST_KEEP", scratch.name))

    def record(self, *arguments, **settings):
        trace = self.folder / ("_".join([*arguments, *settings.values()]) + ".bin")
        done = run([program("slow_kernels"), *arguments], injected(trace, **settings))
        self.assertEqual(done.status, 0, done.err)
        return report(trace)

    @unittest.skipUnless(shutil.which("ncu"), "Nsight Compute is not installed")
    def test_each_counter_agrees_with_nsight_compute(self):
        options = ["--cache-control", "none", "--kernel-id", ":::2"]
        ncu = [*harness.NCU[:-1], ",".join(NCU_KEYS), *options]
        lines = run([*ncu, program("slow_kernels"), "all"]).out.splitlines()
        lines = [line for line in lines if line.startswith('"')]
        (self.folder / "all_ncu.csv").write_text("\n".join(lines))
        rows = list(csv.DictReader(lines))
        self.assertEqual(len(rows), 8 * len(NCU_KEYS))
        exact = self.record("all", counters="exact")["kernels"]
        alone = [self.record(cause)["kernels"][0] for cause in (*CAUSES, "l2", "sfu")]
        for mode, kernels in (("exact", exact), ("sampled", alone)):
            worst = {}
            for row in rows:
                [kernel] = [k for k in kernels if k["short_name"] in row["Kernel Name"]]
                key = NCU_KEYS[row["Metric Name"]]
                if mode == "exact" and key in ONLY_SAMPLED:
                    continue
                with self.subTest(mode=mode, kernel=kernel["short_name"], metric=key):
                    self.assertEqual(kernel[key]["source"], mode)
                    distance = abs(kernel[key]["pct"] - float(row["Metric Value"]))
                    worst[key] = max(worst.get(key, 0), round(distance, 2))
                    self.assertLessEqual(distance, 3)
            print(f"\n{mode}: points from Nsight Compute: {worst}", file=sys.stderr)

    def test_the_planted_cause_comes_first_and_goes_with_its_fix(self):
        for cause in CAUSES:
            slow, fixed = (
                [finding["id"] for finding in self.record(*arguments)["findings"]]
                for arguments in ([cause], [cause, "fixed"])
            )
            with self.subTest(cause):
                self.assertEqual(slow[:1], [cause])
                self.assertFalse(set(fixed) & set(CAUSES))

    def test_a_saturated_unit_is_the_limit(self):
        for unit in ("l2", "sfu"):
            self.assertEqual(self.record(unit)["kernels"][0]["limit"], unit)

    def test_stalls_name_the_reason_and_the_line(self):
        kernels = self.record("all", counters="stalls")["kernels"]
        [sines] = [kernel for kernel in kernels if kernel["short_name"] == "sines"]
        self.assertEqual(sines["stalls"][0]["reason"], "mio_throttle")
        source = (harness.HERE.parent.parent / "samples/slow_kernels.cu").read_text()
        self.assertIn("__sinf", source.splitlines()[sines["source_lines"][0]["line"] - 1])


if __name__ == "__main__":
    if not harness.has_gpu():
        sys.exit(77)
    unittest.main()

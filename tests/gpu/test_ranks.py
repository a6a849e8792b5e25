"""Real NCCL ranks on one GPU, each job with a planted cause. Exits with 77 if there is no GPU.

If UTILYZE_RECORDINGS names a folder, the traces are left in it.
"""

import json
import os
import signal
import sys
import tempfile
import time
import unittest
from pathlib import Path

import harness
from harness import injected, program, report, run
from ranks import PROGRAMS, Job
from test_hardware import needs

KIB = 1024


def line_of(script, comment):
    lines = (PROGRAMS / f"{script}.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


@needs("torch")
class Ranks(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(os.environ.get("UTILYZE_RECORDINGS", scratch.name))

    def start(self, command, ranks=2, **settings):
        self.folder = self.root / "_".join([*command.replace("-", "").split(), *settings])
        variables = injected(f"{self.folder}/", log="error", **settings)
        job = Job(command.split(), variables | {"NVTX_INJECTION64_PATH": harness.LIBRARY}, ranks)
        self.addCleanup(job.kill)
        return job

    def record(self, command, ranks=2, **settings):
        self.outcome = self.start(command, ranks, **settings).finish()
        self.assertEqual(self.outcome.status, 0, self.outcome.out[-1500:])
        result = report(self.folder)
        shares = [(row["id"], round(row["share_pct"])) for row in result["findings"]]
        print(f"\n{command}: {shares}", file=sys.stderr)
        return result

    def assert_late(self, result, cause, ranks, line=None):
        first = result["findings"][0]
        self.assertEqual(first["id"], "straggler")
        latest = result["lateness"]["ranks"][: len(ranks)]
        self.assertEqual(
            {(row["rank"], row["cause"]) for row in latest}, {(r, cause) for r in ranks}
        )
        if line:
            self.assertEqual(first["lines"][0]["line"], line)

    def test_healthy_jobs_blame_no_rank(self):
        for command, ranks in (
            ("", 2),
            (" --fsdp", 2),
            (" --steps 20", 4),
            (" --fsdp --steps 20", 4),
        ):
            with self.subTest(command):
                result = self.record("data_parallel" + command, ranks)
                self.assertNotIn("straggler", [row["id"] for row in result["findings"]])
                self.assertTrue(
                    all(r["matched_count"] == r["count"] for r in result["collectives"])
                )

    def test_a_slow_loader_and_the_step_without_it(self):
        self.record("data_parallel --steps 31")
        healthy_ms = self.outcome.json()["step_ms"]
        for more, settings in (("", {}), (" --steps 80", {"overhead": "20%"})):
            with self.subTest(settings):
                result = self.record("data_parallel --fault loader" + more, **settings)
                self.assert_late(result, "loader", [1], line_of("data_parallel", "the slow disk"))
                promised_ms = result["lateness"]["step_without_ns"] / 1e6
                print(f"  promised {promised_ms:.1f} ms; it is {healthy_ms:.1f}", file=sys.stderr)
                self.assertAlmostEqual(promised_ms, healthy_ms, delta=10)

    def test_a_collection_that_moves_between_ranks(self):
        result = self.record("data_parallel --fault garbage --steps 14")
        self.assert_late(
            result, "garbage_collection", [0, 1], line_of("data_parallel", "the collection")
        )

    def test_a_long_batch_that_moves_between_ranks(self):
        result = self.record("data_parallel --fault lengths --fsdp --steps 18", 3)
        self.assert_late(result, "more_work", [0, 1, 2])

    def test_a_checkpoint(self):
        result = self.record("data_parallel --fault checkpoint --steps 21")
        self.assert_late(result, "checkpoint", [0], line_of("data_parallel", "the checkpoint"))

    @needs("transformers")
    def test_a_callback_of_the_trainer(self):
        result = self.record("trainer_ranks slow")
        self.assert_late(result, "host", [0], line_of("trainer_ranks", "the upload"))

    def test_an_uneven_pipeline_and_an_even_one(self):
        first = self.record("pipeline 1 4 1", 3)["findings"][0]
        self.assertEqual(first["id"], "pipeline_bubble")
        self.assertIn("uneven: the others wait for rank 1", first["message"])
        findings = self.record("pipeline 2 2 2", 3)["findings"]
        self.assertNotIn("are uneven", json.dumps(findings))
        self.assertNotIn("straggler", [row["id"] for row in findings])

    def test_gathered_metrics_are_no_pipeline_and_a_last_upload_is_in_no_step(self):
        for ranks in (2, 4):
            result = self.record(f"gathered {ranks - 1}", ranks)
            self.assertEqual(result["stages"], [])
            self.assert_late(result, "host", [ranks - 1], line_of("gathered", "the slow metric"))
        result = self.record("gathered")
        self.assert_late(result, "host", [0], line_of("gathered", "the upload"))
        self.assertIn("mostly outside the steps", result["findings"][0]["message"])

    def test_each_operation_has_its_size_and_a_graph_its_replays(self):
        result = self.record("collectives")
        sizes = {
            (row["operation"], row["matched_count"], row["bytes"] // row["count"] // KIB)
            for row in result["collectives"]
        }
        names = "all_reduce all_gather reduce_scatter broadcast reduce all_to_all send_recv"
        expected = {(name, 10, 64 << place) for place, name in enumerate(names.split())}
        self.assertEqual(sizes, expected | {("all_reduce", 20, 32)})
        self.assertEqual(
            result["findings"][0]["lines"][0]["line"], line_of("collectives", "before each replay")
        )
        set_up = [row["kernel_count"] for row in result["ranges"] if "CommInit" in row["name"]]
        self.assertEqual(set_up, [0])

    def assert_hang(self, result):
        first = result["findings"][0]
        self.assertEqual(first["id"], "hang")
        self.assertIn("rank 1 has not entered it", first["message"])
        self.assertIn("all_reduce of 2 B", first["evidence"][0])
        self.assertEqual(
            first["lines"][0]["line"], line_of("data_parallel", "waits for a file that never comes")
        )

    def test_record_on_a_job_that_is_stuck(self):
        for settings in ({"start": "request"}, {}):
            with self.subTest(settings):
                job = self.start("data_parallel --fault skip", 3, **settings)
                job.await_text("skipped")
                time.sleep(4.5)
                asked = [
                    program("utilyze"),
                    "record",
                    "--duration",
                    "1s",
                    "-o",
                    f"{self.folder}_asked/",
                ]
                done = run([*asked, "--pid", ",".join(map(str, job.pids))])
                job.signal(signal.SIGKILL)
                print(done.out[-2500:], done.err, file=sys.stderr)
                self.assertIn("ranks 0, 2 called all_reduce", done.out)
                self.assert_hang(report(f"{self.folder}_asked"))
        self.assert_hang(report(self.folder))

    def test_two_spawned_ranks_that_are_late_together(self):
        folder = self.root / "spawned"
        script = [sys.executable, str(PROGRAMS / "spawned.py"), "1", "3"]
        done = run([program("utilyze"), "run", "-o", f"{folder}/", "--", *script])
        print(done.out, done.err, file=sys.stderr)
        self.assert_late(report(folder), "host", [1, 3], line_of("spawned", "the slow decoder"))
        self.assertIn("The others wait for ranks 1, 3", done.err)
        self.assertEqual([row["rank"] for row in report(folder, "--rank", "2")["processes"]], [2])

    def test_under_torchrun_the_launcher_is_left_out(self):
        folder = self.root / "torchrun"
        script = [PROGRAMS / "one_gpu.py", PROGRAMS / "data_parallel.py", "--fault", "loader"]
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
        command = [
            program("utilyze"),
            "run",
            "-o",
            f"{folder}/",
            "--",
            *torchrun,
            "--nproc-per-node=2",
        ]
        done = run([*command, *map(str, script)])
        self.assertIn("The others wait for rank 1", done.err)
        self.assertEqual([row["rank"] for row in report(folder)["processes"]], [0, 1])


if __name__ == "__main__":
    if not harness.has_gpu():
        print("No NVIDIA GPU: the hardware tests are skipped.")
        sys.exit(77)
    unittest.main(verbosity=2)

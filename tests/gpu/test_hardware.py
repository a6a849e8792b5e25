"""libutilyze on a real GPU, which it must have to itself. Exits with 77 if there is none."""

import csv
import importlib.util
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from harness import codes, injected, program, records, report, run, run_torch


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"{module} is not installed")


def counts(result, field="count"):
    return {kernel["short_name"]: kernel[field] for kernel in result["kernels"]}


class HardwareTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.trace = self.folder / "trace.bin"

    def record(self, command, extra=None, **settings):
        self.outcome = run(command, injected(self.trace, **settings) | (extra or {}))
        self.assertEqual(self.outcome.status, 0, self.outcome.err)
        return self.whole_report()

    def whole_report(self):
        result = report(self.trace)
        self.assertTrue(result["complete"])
        self.assertEqual(result["losses"], [])
        return result


class KnownAnswers(HardwareTest):
    @unittest.skipUnless(shutil.which("ncu"), "Nsight Compute is not installed")
    def test_counters_agree_with_nsight_compute(self):
        lines = run([*harness.NCU, program("known_answers"), "1"]).out.splitlines()
        rows = list(csv.DictReader(line for line in lines if line.startswith('"')))
        self.assertEqual(len(rows), 5 * len(harness.NCU_METRICS))
        for mode, points in (("exact", 1), ("sampled", 2)):
            result = self.record([program("known_answers")], counters=mode)
            kernels = {kernel["short_name"]: kernel for kernel in result["kernels"]}
            worst = 0
            for row in rows:
                name, key = (
                    row["Kernel Name"].split("(")[0],
                    harness.NCU_METRICS[row["Metric Name"]],
                )
                value, expected = kernels[name][key], float(row["Metric Value"])
                worst = max(worst, abs(value["pct"] - expected))
                with self.subTest(mode=mode, kernel=name, metric=key):
                    self.assertEqual(value["source"], mode)
                    self.assertAlmostEqual(value["pct"], expected, delta=points)
            print(f"\n{mode}: at most {worst:.2f} points from Nsight Compute", file=sys.stderr)

    def test_one_thread_is_busy_but_uses_nothing(self):
        device = self.record([program("known_answers"), "500", "one_thread"])["devices"][0]
        self.assertGreater(device["busy_pct"], 99)
        self.assertEqual(device["sm_active"]["source"], "sampled")
        self.assertAlmostEqual(
            device["sm_active"]["pct"], 100 / records(self.trace, "device")[0]["sm_count"], 1
        )

    def test_a_users_metric_is_solved_per_kernel(self):
        name = "dram__bytes_read.avg.pct_of_peak_sustained_elapsed"
        command = [program("known_answers"), "50", "bandwidth_copy"]
        for mode in ("sampled", "exact"):
            kernel = self.record(command, counters=mode, metrics=name)["kernels"][0]
            half = kernel["dram_active"]["pct"] / 2
            self.assertAlmostEqual(kernel["metrics"][name]["pct"], half, delta=3)

    def test_a_users_metric_never_costs_a_built_in_one(self):
        command = [program("known_answers"), "50", "bandwidth_copy"]
        keys = [*harness.NCU_METRICS.values(), "issue_active"]
        names = ("lts__throughput", "nvlrx__bytes", "sm__inst_executed_pipe_fma")
        for mode in ("sampled", "exact"):
            alone = self.record(command, counters=mode)["kernels"][0]
            for name in names:
                with self.subTest(mode=mode, metric=name):
                    result = self.record(command, counters=mode, metrics=name)
                    kernel = result["kernels"][0]
                    for key in keys:
                        self.assertEqual(kernel[key]["source"], mode)
                        self.assertAlmostEqual(kernel[key]["pct"], alone[key]["pct"], delta=3)
                    said = [n["message"] for n in result["notices"] if name in n["message"]]
                    collected = [key for key in kernel.get("metrics", {}) if name in key]
                    print(f"\n{mode}: {said or collected}", file=sys.stderr)
                    self.assertEqual(len(said + collected), 1)


class DifficultHosts(HardwareTest):
    def host(self, scenario, printed, extra=None, **settings):
        result = self.record([program("difficult_host"), scenario], extra, **settings)
        self.assertEqual(self.outcome.out.splitlines()[-1], f"count {printed}")
        return result

    def test_every_kernel_is_counted_in_either_mode(self):
        scenarios = {
            "graph": (30, {"first": 10, "second": 10, "third": 10}),
            "conditional_graph": (55, {"loop_until_five": 5, "first": 50}),
            "threads": (8000, {"first": 8000}),
            "reset": (100, {"first": 100, "second": 100}),
            "two_contexts": (10, {"first": 5, "second": 5, "third": 5}),
        }
        for mode in ("sampled", "exact"):
            for scenario, (printed, expected) in scenarios.items():
                with self.subTest(mode=mode, scenario=scenario):
                    result = self.host(scenario, printed, counters=mode)
                    self.assertEqual(counts(result), expected)
                    if "graph" not in scenario or mode == "sampled":
                        # Five launches of a microsecond are too little for samples to see.
                        seen = [
                            k for k in result["kernels"] if k["short_name"] != "loop_until_five"
                        ]
                        sources = {kernel["sm_active"]["source"] for kernel in seen}
                        self.assertEqual(sources, {mode})

    def test_peer_copies_are_traced_from_when_they_are_possible(self):
        for scenario, kernels in (("copy_between_contexts", 6), ("copy_from_another_process", 1)):
            with self.subTest(scenario):
                self.assertEqual(
                    counts(self.host(scenario, kernels, log="debug")), {"first": kernels}
                )
                self.assertIn("peer copies are possible", self.outcome.err)
                self.assertIn(12345, [copy["bytes"] for copy in records(self.trace, "copy")])

    def test_a_green_context_gives_its_kernels_its_sms(self):
        self.host("green_context", 10)
        sms = [kernel.get("sm_count") for kernel in records(self.trace, "kernel")]
        self.assertEqual(sms, [None] * 5 + [16] * 5)

    def test_a_batch_of_copies_counts_as_all_of_them(self):
        self.host("batched_copies", 1)
        copies = [c for c in records(self.trace, "copy") if c["kind"] == "device_to_device"]
        print(f"\nthe batch came as {len(copies)} records", file=sys.stderr)
        self.assertEqual(sum(copy.get("count", 1) for copy in copies), 8)
        self.assertEqual(sum(copy["bytes"] for copy in copies), 8000)

    def test_exact_covers_the_entry_points(self):
        result = self.host("entry_points", 3, counters="exact")
        self.assertEqual(counts(result, "measured_launches"), {"first": 1, "second": 1, "third": 1})

    def test_a_child_gets_its_own_trace_and_shares_the_sampler(self):
        self.assertEqual(counts(self.host("forks", 100)), {"first": 50, "second": 50})
        self.assertEqual(self.outcome.out.count("child 0"), 2)
        child = report(*self.folder.glob("trace.pid*.bin"))
        self.assertEqual(counts(child), {"first": 100})
        self.assertNotIn("busy", codes(child))
        self.assertGreater(child["devices"][0]["sampled_pct"], 90)

    def test_another_process_on_the_gpu_is_noticed(self):
        with subprocess.Popen([program("known_answers"), "1500", "full_occupancy"]):
            result = self.record([program("known_answers"), "500", "one_thread"])
        self.assertIn("foreign_activity", codes(result))
        self.assertEqual(result["kernels"][0]["sm_active"]["source"], "bound")

    def test_sudden_death_loses_under_two_seconds(self):
        for scenario, status in (("_exit", 0), ("abort", -6), ("sigterm", -15), ("sigkill", -9)):
            with self.subTest(scenario):
                outcome = run([program("difficult_host"), scenario], injected(self.trace))
                self.assertEqual(outcome.status, status)
                self.assertFalse(report(self.trace)["complete"])
                last = max(kernel["end"] for kernel in records(self.trace, "kernel"))
                lost = (int(outcome.out.split()[1]) - last) / 1e9
                print(f"\n{scenario}: lost the last {lost:.2f} s", file=sys.stderr)
                self.assertLess(lost, 2)

    def test_exact_values_survive_a_kill(self):
        run([program("difficult_host"), "sigkill"], injected(self.trace, counters="exact"))
        self.assertEqual(counts(report(self.trace), "measured_launches"), {"first": 3})

    def test_an_exit_while_the_sampler_starts(self):
        for _ in range(3):
            self.host("entry_points", 3, sampler_wait="0")

    def test_a_later_cupti_client_is_named(self):
        outcome = run([program("difficult_host"), "steal_buffers"], injected(self.trace))
        self.assertEqual((outcome.status, outcome.out), (0, "count 20\n"))
        result = report(self.trace)
        self.assertIn("other_client", codes(result))
        self.assertFalse(result["complete"])

    def test_an_earlier_cupti_client_is_named(self):
        cupti = re.search(
            r"using (\S+),",
            run([program("difficult_host"), "plain"], injected(self.trace, log="debug")).err,
        )[1]
        outcome = run(
            [program("difficult_host"), "subscribe_first"],
            injected(self.trace) | {"LD_PRELOAD": cupti},
        )
        self.assertEqual((outcome.status, outcome.out), (0, "count 100\n"))
        self.assertEqual(codes(report(self.trace)), ["other_client"])

    def test_nvtx_ranges(self):
        self.host("nvtx", 10, {"NVTX_INJECTION64_PATH": harness.LIBRARY})
        names = {entry["name"] for entry in records(self.trace, "range")}
        self.assertEqual(names, {"before CUDA", "inner", "never closed"})

    def test_start_and_stop(self):
        result = self.host("start_and_stop", 430, start="api")
        self.assertEqual(counts(result), {"second": 200, "third": 200})
        self.assertGreater(result["devices"][0]["busy_pct"], 90)

    def test_delay_and_duration(self):
        result = self.host("busy", 150, delay="1s", duration="1s")
        self.assertAlmostEqual(counts(result)["first"], 50, delta=10)
        self.assertEqual(result["kernels"][0]["sm_active"]["source"], "sampled")

    def test_an_unbroken_loop_of_graph_launches_loses_nothing(self):
        result = self.record([program("launch_cost"), "graph", "1500000"])
        self.assertEqual(counts(result), {"empty": 1501001})
        self.assertLess(self.outcome.json()["host_growth_mb"], 30)


@unittest.skipUnless(os.environ.get("UTILYZE_TEST_MANAGED"), "set UTILYZE_TEST_MANAGED=1 to run")
class ManagedMemory(HardwareTest):
    """Opt-in, because a fault in managed memory can hang a GPU that others share."""

    BYTES = 16 << 20

    def memory(self, pattern):
        self.record([program("managed_memory"), pattern])
        done = run([program("utilyze-report"), "memory", str(self.trace), "--format", "json"])
        return json.loads(done.out)["unified_memory"]

    def moved(self, memory, to, *causes):
        rows = memory["migrations"]
        return sum(row["bytes"] for row in rows if row["to"] == to and row["cause"] in causes)

    def test_first_touch(self):
        memory = self.memory("first_touch")
        self.assertEqual(self.moved(memory, "gpu0", "fault", "driver_prefetch"), self.BYTES)
        self.assertEqual(memory["allocations"][0]["bytes"], self.BYTES)
        self.assertGreater(memory["kernels"][0]["faults"], 0)

    def test_prefetch(self):
        memory = self.memory("prefetch")
        self.assertEqual(self.moved(memory, "gpu0", "user_prefetch"), self.BYTES)
        self.assertEqual({row["processor"] for row in memory["faults"]}, {"cpu"})

    def test_bouncing(self):
        memory = self.memory("bouncing")
        self.assertEqual(memory["bounces"][0]["address"], memory["allocations"][0]["address"])

    def test_two_gpus(self):
        if run(["nvidia-smi", "-L"]).out.count("GPU ") < 2:
            self.skipTest("there is only one GPU")
        self.assertEqual(self.memory("two_gpus")["shared_bytes"], self.BYTES)


class Frameworks(HardwareTest):
    @needs("torch")
    def test_training_has_the_kernels_that_torch_profiler_finds(self):
        peer = run_torch(["train", "5", "--profiler", str(self.folder / "peer.json")]).json()
        result = self.record([*harness.TORCH_SCRIPT, "train", "5"])
        print(f"\ntorch.profiler found {peer['kernels']} kernels", file=sys.stderr)
        self.assertEqual(result["devices"][0]["kernel_count"], peer["kernels"])
        self.assertAlmostEqual(self.outcome.json()["result"], peer["result"], delta=0.01)
        self.assertGreater(result["devices"][0]["tensor_active"]["pct"], 0)

    @needs("torch")
    def test_pytorch_results_are_unchanged(self):
        for workload in ("compiled", "graphed", "loader"):
            with self.subTest(workload):
                recorded = run_torch([workload, "3"], injected(self.trace))
                self.assertEqual(
                    recorded.json()["result"], run_torch([workload, "3"]).json()["result"]
                )
                self.assertEqual(recorded.status, 0)
                self.assertGreater(self.whole_report()["devices"][0]["kernel_count"], 6)

    @needs("torch")
    def test_we_say_why_torch_profiler_is_empty(self):
        arguments = ["decode", "1", "--profiler", str(self.folder / "peer.json")]
        outcome = run_torch(arguments, injected(self.trace))
        self.assertEqual(outcome.json()["kernels"], 0)
        self.assertRegex(outcome.err, "utilyze: .*torch.profiler sees no GPU work")
        self.assertGreater(self.whole_report()["devices"][0]["kernel_count"], 0)

    @needs("torch")
    def test_a_takeover_by_torch_profiler_is_a_gap_and_recording_resumes(self):
        # In this mode PyTorch 2.11 takes the records without subscribing, as later releases always
        # do. It then looks for its daemon's socket, so it is given an empty folder for that.
        daemon = {"KINETO_USE_DAEMON": "1", "KINETO_IPC_SOCKET_DIR": str(self.folder)}
        script = str(harness.HERE / "workloads/profiled_midway.py")
        outcome = run([sys.executable, script], injected(self.trace) | daemon)
        self.assertEqual(outcome.status, 0, outcome.err)
        host, result = outcome.json(), report(self.trace)
        self.assertFalse(result["complete"])
        self.assertEqual(codes(result), ["other_client"])

        kernels, pauses = records(self.trace, "kernel"), records(self.trace, "pause")
        self.assertEqual(len(pauses), 2)
        recorded = set()
        for step, (start, end) in enumerate(host["steps"]):
            if any(start <= kernel["start"] and kernel["end"] <= end for kernel in kernels):
                recorded.add(step)
            else:
                self.assertTrue(any(p["start"] < end and start < p["end"] for p in pauses), step)
        print(
            f"\n{len(recorded)} of {len(host['steps'])} steps recorded; "
            f"torch.profiler found {host['found']} of {len(host['profiled'])}",
            file=sys.stderr,
        )
        self.assertEqual(len(recorded), len(kernels), "each kernel lies within its own step")
        self.assertFalse(recorded & set(host["profiled"]))
        self.assertLessEqual(set(range(len(host["steps"]))[-200:]), recorded)
        self.assertGreater(sum(host["found"]), 0.6 * len(host["profiled"]))

        # The GPU really is idle while torch.profiler starts, before it takes the records.
        between = [(one[1], other[0]) for one, other in itertools.pairwise(host["steps"])]
        stalled = sum(end - start for start, end in between) - sum(
            max(0, min(end, pause["end"]) - max(start, pause["start"]))
            for start, end in between
            for pause in pauses
        )
        device = result["devices"][0]
        print(f"{device['idle_ns']} ns idle, {stalled} between steps", file=sys.stderr)
        self.assertAlmostEqual(device["idle_ns"], stalled, delta=0.05 * device["busy_ns"])

        last = [s for s in records(self.trace, "sample") if s["start"] > host["steps"][-200][0]]
        busy = [s["metrics"]["sm_active"] for s in last if s["end"] < host["steps"][-1][1]]
        one_sm = 100 / records(self.trace, "device")[0]["sm_count"]
        self.assertGreater(len(busy), 200)
        self.assertAlmostEqual(sum(busy) / len(busy), one_sm, delta=0.1)

    def same_result(self, framework):
        command = [*harness.OTHER_SCRIPT, framework, "10"]
        self.assertIn(10, counts(self.record(command)).values())
        self.assertEqual(self.outcome.json(), run(command).json())

    @needs("jax")
    def test_jax(self):
        self.same_result("jax")

    @needs("cupy")
    def test_cupy(self):
        self.same_result("cupy")

    @needs("triton")
    def test_triton(self):
        self.same_result("triton")


class Diagnosis(HardwareTest):
    def test_each_planted_cause_comes_first_and_its_fix_gains_what_was_predicted(self):
        causes = "gpu_idle launch_bound small_grid low_occupancy bandwidth_bound transfer_bound"
        for cause in causes.split():
            before = self.record([program("bottlenecks"), cause])
            after = self.record([program("bottlenecks"), cause, "fixed"])
            gain = before["devices"][0]["span_ns"] - after["devices"][0]["span_ns"]
            if cause == "launch_bound":  # The graph also does away with what tracing adds.
                gain -= before["devices"][0]["time"]["tracing_idle_ns"]
            first = before["findings"][0]
            print(f"\n{cause}: {first['cost_ns'] / 1e6:.1f} ms predicted, {gain / 1e6:.1f} gained")
            with self.subTest(cause):
                self.assertEqual(first["id"], cause)
                self.assertAlmostEqual(first["cost_ns"] / gain, 1, delta=0.15)
        self.assertEqual(self.record([program("bottlenecks"), "healthy"])["findings"], [])


class Gate(HardwareTest):
    def steps(self, name, *planted):
        self.trace = self.folder / name
        self.record(
            [program("training_steps"), *planted], {"NVTX_INJECTION64_PATH": harness.LIBRARY}
        )
        return str(self.trace)

    def slower(self, base, new, *options):
        done = run([program("utilyze-report"), "diff", base, new, "--format", "json", *options])
        result = json.loads(done.out)
        rows = [row for row in result["totals"] + result["kernels"] if row["verdict"] == "slower"]
        self.assertEqual(done.status, 1 if rows else 0, done.err)
        return {row.get("id") or row["short_name"] for row in rows}

    def test_no_false_alarm_in_any_pair_of_twenty_and_each_regression_named(self):
        runs = [self.steps(str(number)) for number in range(20)]
        for base, new in itertools.permutations(runs, 2):
            self.assertEqual(self.slower(base, new), set(), (base, new))
        for planted, culprit in (
            ("more_work", "forward"),
            ("half_occupancy", "backward"),
            ("extra_copy", "host_to_device_bytes"),
        ):
            new = self.steps(planted, planted)
            for base in runs:
                self.assertIn(culprit, self.slower(base, new))
                self.assertIn(culprit, self.slower(base, new, "--range", "step", "--warm-up", "3"))


if __name__ == "__main__":
    if not harness.has_gpu():
        print("No NVIDIA GPU: the hardware tests are skipped.")
        sys.exit(77)
    unittest.main(verbosity=2)

"""What `utilyze top` prints of GPUs and processes."""

import csv
import getpass
import io
import json
import os
import shutil
import signal
import time
import unittest

import node
from node import (
    COUNTERS,
    FAST,
    HOSTILE,
    NOBODY,
    UTILYZE,
    NodeTest,
    can_unshare,
    needs_root,
    uuid_of,
)

MIB = 1 << 20
NO_SUCH_PID = 4_999_999


def pids(snapshot):
    return {gpu["index"]: [entry["pid"] for entry in gpu["processes"]] for gpu in snapshot["gpus"]}


class Devices(NodeTest):
    def test_every_field_comes_from_its_own_counter(self):
        self.set(1, busy=97, used_mib=10)
        before = time.time_ns()
        snapshot = self.once("--devices", "1")
        self.assertTrue(before < snapshot.pop("time_ns") < time.time_ns())
        gpu = {
            **{"index": 1, "uuid": uuid_of(1), "name": "Fake GPU B", "source": "gpm"},
            "lost": False,
            **{"shared": False, "user": None, "job": None, "rank": None, "busy_pct": 97},
            # The fake's GPM metrics are their own ids, of which FP16's is the highest pipe.
            **dict(zip(COUNTERS, [2, 3, 5, 10, 13, 10], strict=True)),
            **{"memory_used_bytes": 10 * MIB, "memory_total_bytes": 81920 * MIB},
            **{"power_watts": 123.5, "power_limit_watts": 700},
            **{"pcie_tx_bytes_per_second": 20 * MIB, "pcie_rx_bytes_per_second": 21 * MIB},
            **{"nvlink_tx_bytes_per_second": 61 * MIB, "nvlink_rx_bytes_per_second": 60 * MIB},
            **{"temperature_celsius": 61, "sm_clock_hertz": 1_980_000_000},
            **{"unknown": {}, "processes": [], "steps": [], "kernels": [], "notes": []},
        }
        host = os.uname().nodename
        self.assertEqual(
            snapshot, {"schema": 1, "host": host, "driver": "580.00", "gpus": [gpu], "notes": []}
        )

    def test_plain_nvml_has_traffic_but_no_counters(self):
        gpu = self.top("--source", "nvml").gpu(
            lambda gpu: 0.9e9 < gpu["nvlink_tx_bytes_per_second"] < 1.1e9
        )
        self.assertEqual(gpu["source"], "nvml")
        self.assertEqual(gpu["unknown"], dict.fromkeys(COUNTERS, "plain NVML has no counters"))
        self.assertEqual([gpu[key] for key in COUNTERS], [None] * 6)
        self.assertEqual(gpu["pcie_tx_bytes_per_second"], 100 * 1024)
        self.assertEqual(gpu["pcie_rx_bytes_per_second"], 200 * 1024)
        self.assertEqual(gpu["nvlink_rx_bytes_per_second"], 0)

    def test_what_is_not_reported_is_unknown_with_its_reason(self):
        self.set(0, nvmlDeviceGetPowerUsage=node.NOT_SUPPORTED, gpm11=-1, gpm3="nan")
        self.set(0, nvmlDeviceGetUtilizationRates=node.GPU_IS_LOST)
        gpu = self.once()["gpus"][0]
        reasons = {
            "busy_pct": "the GPU has fallen off the bus",
            "warps_active_pct": "GPM gave an impossible value",
            "compute_sol_pct": "this GPU does not report it",
            "power_watts": "this GPU does not report it",
        }
        self.assertEqual(gpu["unknown"], reasons)
        self.assertEqual([gpu[key] for key in reasons], [None] * 4)
        text = self.once(form="text")
        self.assertRegex(text, r"\n0 +Fake GPU C +- +2\.0% +- +5\.0% +10\.0% +- +10\.0% +gpm\n")
        self.assertIn("GPU 0: Unknown Compute SOL, Power (this GPU does not report it).", text)
        row = next(csv.DictReader(io.StringIO(self.once(form="csv"))))
        self.assertEqual([row[key] for key in reasons], [""] * 4)
        self.assertEqual(row["sm_active_pct"], "2")
        self.assertEqual([*row.values()][-3:], ["61", "1980000000", "true"])

    def test_an_impossible_reading_is_unknown(self):
        wild = 808_334_900
        processes = {"processes": {NO_SUCH_PID: 90_000}, "busy_by_pid": {NO_SUCH_PID: wild}}
        self.set(0, garbage=1, busy=wild, used_mib=90_000, gpm=0)
        self.set(1, **{f"gpm{metric}": wild for metric in (3, 5, 10, 20, 21, 60, 61)})
        self.set(2, busy=50, gpm2=100.4, **processes)
        plain, gpm, sound = self.once("--source", "gpm")["gpus"]

        def impossible(row):
            keys = {key for key, reason in row["unknown"].items() if "impossible" in reason}
            self.assertEqual({row[key] for key in keys}, {None})
            return keys

        self.assertEqual(impossible(plain), set(plain["unknown"]) - set(COUNTERS))
        self.assertEqual(len(impossible(plain)), 11)
        traffic = {key for key in gpm if key.endswith("_per_second")}
        self.assertEqual(impossible(gpm), set(COUNTERS) - {"sm_active_pct"} | traffic)
        self.assertEqual(impossible(sound["processes"][0]), {"memory_bytes", "busy_pct"})
        self.assertEqual((sound["sm_active_pct"], sound["unknown"]), (100, {}))

    def test_a_trace_s_impossible_figures_are_unknown(self):
        self.scripted_job(sm=808_334_900).write("steps", -4, 60)
        gpu = self.top().gpu(lambda gpu: gpu["kernels"] and gpu["source"] == "trace")
        self.assertEqual((gpu["sm_active_pct"], gpu["dram_active_pct"]), (None, 20))
        sources = {(kernel["sm_active"] or {}).get("source") for kernel in gpu["kernels"]}
        self.assertNotIn("sampled", sources)
        (self.here / "trace.bin").unlink()
        self.scripted_job(mhz=808_334_900).write("steps", -4, 0)
        (step,) = self.top().gpu(lambda gpu: gpu["steps"])["steps"]
        self.assertIn("impossible", step["unknown"]["flops_pct"])

    def test_a_lost_gpu_keeps_its_row_whatever_is_selected(self):
        self.set(0, every_call=node.GPU_IS_LOST)
        self.set(1, every_call=node.UNKNOWN_ERROR, nvmlDeviceGetHandleByIndex_v2=0)
        for selection in ([], ["--job", "9"], ["--devices", "0,1"]):
            lost = [gpu for gpu in self.once(*selection)["gpus"] if gpu["lost"]]
            self.assertEqual(
                [(gpu["index"], gpu["busy_pct"]) for gpu in lost], [(0, None), (1, None)]
            )
            self.assertEqual((lost[0]["uuid"], lost[0]["name"]), (None, None))
        self.set(gpus=1)
        self.assertIn("GPU 0: It is lost: the GPU has fallen off the bus.", self.once(form="text"))

    def test_a_gpu_split_by_mig_lists_its_processes_and_no_counters(self):
        job = self.job(0)
        self.set(0, mig=1, processes={job.pid: 100})
        snapshot = self.once("--devices", "0")
        self.assertEqual(pids(snapshot), {0: [job.pid]})
        self.assertEqual([snapshot["gpus"][0][key] for key in ("shared", "user")], [None, None])
        for key in ["busy_pct", *COUNTERS]:
            self.assertIsNone(snapshot["gpus"][0][key])
            self.assertIn("MIG", snapshot["gpus"][0]["unknown"][key])

    def test_a_gpu_that_will_not_open_is_named_and_keeps_the_others_indices(self):
        self.set(1, nvmlDeviceGetHandleByIndex_v2=node.NO_PERMISSION)
        snapshot = self.once()
        self.assertEqual(list(pids(snapshot)), [0, 2])
        self.assertRegex(snapshot["notes"][0], "^GPU 1 cannot be opened")

    def test_devices_are_chosen_by_index_or_uuid(self):
        self.assertEqual(list(pids(self.once("--devices", f"{uuid_of(2)[:8]},0"))), [0, 2])
        for name, complaint in (("3", "3 is no GPU here"), ("GPU-a", "fits several")):
            _, err = self.call([UTILYZE, "top", "--devices", name], status=2)
            self.assertIn(complaint, err)
            self.assertIn(f"1 ({uuid_of(1)})", err)

    def test_devices_take_ranges_and_values_any_letter_case(self):
        self.assertEqual(list(pids(self.once("--devices", "1-2"))), [1, 2])
        text = self.once(
            "--devices", uuid_of(1).swapcase(), "--source", "NVML", "--table", "GPUs", form="CSV"
        )
        self.assertRegex(text, f'^time_ns,.*\n.*,1,"{uuid_of(1)}",.*,nvml,.*\n$')


class Processes(NodeTest):
    def test_a_process_has_its_owner_command_job_and_use(self):
        job = self.job(2, "--size", "a b", SLURM_JOB_ID="77", SLURM_PROCID="3")
        self.set(2, busy=90, processes={job.pid: 500}, busy_by_pid={job.pid: 88}, used_mib=510)
        gpu = self.once()["gpus"][2]
        owner = {"user": getpass.getuser(), "job": "77", "rank": 3}
        process = {
            **{"pid": job.pid, "program": "fake_job", "command": f"{node.JOB} 0 0 --size a b"},
            **{"memory_bytes": 500 * MIB, "busy_pct": 88, "trace": None, "unknown": {}},
            "idle_reason": None,
        }
        self.assertEqual(gpu["processes"], [process | owner])
        self.assertEqual({key: gpu[key] for key in [*owner, "shared"]}, owner | {"shared": False})
        self.assertRegex(
            self.once(form="text"),
            rf"\n2 +{job.pid} +\S+ +77 +3 +500 MiB +88\.0% +fake_job 0 0 --size a b\n",
        )

    def test_a_shared_gpu_is_no_one_process_s_even_when_the_other_is_not_shown(self):
        ours, theirs, sibling = (self.job(0, SLURM_JOB_ID=job, RANK="0") for job in "121")
        self.set(0, processes={ours.pid: 1, theirs.pid: 1})
        self.set(1, processes={ours.pid: 1, sibling.pid: 1})
        self.set(2, processes={theirs.pid: 1})
        snapshot = self.once("--job", "1")
        self.assertEqual(pids(snapshot), {0: [ours.pid], 1: sorted([ours.pid, sibling.pid])})
        self.assertEqual(
            [(gpu["shared"], gpu["job"], gpu["rank"]) for gpu in snapshot["gpus"]],
            [(True, None, None), (True, "1", None)],
        )
        self.assertIn("GPU 0, 1: 2 processes share it", self.once("--job", "1", form="text"))

    def test_work_of_a_process_that_is_not_listed_is_not_the_listed_one_s(self):
        job = self.job(0, SLURM_JOB_ID="1")
        for gpu, others in enumerate([{NO_SUCH_PID: 40}, {NO_SUCH_PID: 0}, {}]):
            self.set(gpu, busy=90, processes={job.pid: 1}, busy_by_pid={job.pid: 50} | others)
        gpus = self.once()["gpus"]
        self.assertEqual(
            [(gpu["shared"], gpu["job"]) for gpu in gpus],
            [(True, None), (False, "1"), (False, "1")],
        )
        self.assertIn("a process that is not listed", gpus[0]["notes"][0])

    def test_a_job_with_no_process_is_told_so(self):
        snapshot = self.once("--job", "9")
        self.assertEqual(snapshot["gpus"], [])
        self.assertIn("of job 9", snapshot["notes"][0])

    @needs_root
    def test_mine_leaves_other_users_out(self):
        mine, theirs = self.job(0), self.job(1, FAKE_UID=str(NOBODY))
        self.set(0, processes={mine.pid: 1})
        self.set(1, processes={theirs.pid: 1})
        self.assertEqual(pids(self.once("--mine")), {0: [mine.pid]})

    def test_a_pid_of_another_namespace_is_not_taken_for_a_local_one(self):
        self.set(0, processes={NO_SUCH_PID: 7, os.getpid(): -1})
        unrelated, absent = self.once()["gpus"][0]["processes"]
        for process in (unrelated, absent):
            self.assertEqual((process["user"], process["command"]), (None, None))
            self.assertIn("outside this container", process["unknown"]["user"])
        self.assertEqual((unrelated["memory_bytes"], absent["memory_bytes"]), (None, 7 * MIB))

    @unittest.skipUnless(can_unshare(), "cannot make a pid namespace")
    def test_in_a_container_memory_betrays_hidden_processes(self):
        self.set(0, used_mib=900)
        command = ["unshare", "--pid", "--fork", "--mount-proc", UTILYZE, "top", "--once", *FAST]
        hidden, idle, _ = json.loads(self.call([*command, "--format", "json"])[0])["gpus"]
        self.assertEqual((hidden["shared"], idle["shared"]), (None, False))
        self.assertIn("hidden outside this container", hidden["notes"][0])

    @unittest.skipUnless(can_unshare(), "cannot make a mount namespace")
    def test_the_job_is_also_found_in_slurm_s_cgroups(self):
        jobs = [self.job(0) for _ in range(6)]
        self.set(0, processes={job.pid: 1 for job in jobs})
        daemon = self.start(["slurmstepd: [777.batch]"], executable=shutil.which("cat"))
        scope = "0::/system.slice/slurmstepd.scope"
        cgroups = [
            "0::/system.slice/slurmstepd.scope/job_4242/step_0/user/task_1\n",
            "7:pids:/user.slice\n4:devices:/slurm/uid_1000/job_17/step_batch\n",
            "0::/docker/job_5\n",
            f"{scope}/sEKNKTV3WPV500/step_0/user/task_0\n",
            "0::/system.slice/node1_slurmstepd.scope/s8FXJCCS3F9Z00/step_0/user/task_0\n",
            f"{scope}/system\n",
            f"{scope}/sEKNKTV3WPV500/step_batch/slurm\n",
        ]
        script = ""
        for job, text in zip([*jobs, daemon], cgroups, strict=True):
            (self.here / str(job.pid)).write_text(text)
            script += f"mount --bind {job.pid} /proc/{job.pid}/cgroup && "
        script += f"{UTILYZE} top --once --format json {' '.join(FAST)}"
        gpu = json.loads(self.call(["unshare", "--mount", "sh", "-c", script])[0])["gpus"][0]
        found = {process["pid"]: process["job"] for process in gpu["processes"]}
        self.assertEqual(
            [found[job.pid] for job in jobs], ["4242", "17", None, "777", "s8FXJCCS3F9Z00", None]
        )

    def test_an_idle_process_is_zero_only_where_nvml_can_tell(self):
        first, second = NO_SUCH_PID - 1, NO_SUCH_PID
        for gpu, by_pid in enumerate([{first: 60}, {}, {123: 60}]):
            self.set(gpu, busy=60, processes={first: 1, second: 1}, busy_by_pid=by_pid)
        self.assertEqual(
            [[entry["busy_pct"] for entry in gpu["processes"]] for gpu in self.once()["gpus"]],
            [[60, 0], [None, None], [None, None]],
        )

    def test_long_and_failing_process_lists(self):
        self.set(0, processes={NO_SUCH_PID - at: 1 for at in range(300)})
        self.set(1, nvmlDeviceGetComputeRunningProcesses_v3=node.NO_PERMISSION)
        crowded, closed, _ = self.once()["gpus"]
        self.assertEqual(len(crowded["processes"]), 300)
        self.assertIsNone(closed["shared"])
        self.assertIn("processes are unknown", closed["notes"][0])

    def test_users_text_stays_text(self):
        job = self.job(0, HOSTILE, os.fsdecode(b"\xff"), SLURM_JOB_ID=HOSTILE)
        self.set(0, processes={job.pid: 1})
        self.assertEqual(self.once()["gpus"][0]["job"], HOSTILE)
        text = self.once(form="text")
        self.assertNotIn("\x1b", text)
        self.assertIn('=a"b', text)
        table = self.once("--table", "processes", form="csv")
        (row,) = csv.DictReader(io.StringIO(table))
        self.assertEqual(len(table.splitlines()), 2)
        self.assertRegex(row["job"], r"""^'=a"b\\c\\\w+\\x1b\[2J,\{é\}$""")
        self.assertTrue(row["command"].endswith("\\xff"), row)


class CommandLine(NodeTest):
    def test_csv_has_one_heading_and_a_row_for_each_gpu_and_reading(self):
        out, _ = self.call([UTILYZE, "top", "--format", "csv", "--count", "2", *FAST])
        rows = list(csv.DictReader(io.StringIO(out)))
        self.assertEqual([row["gpu"] for row in rows], list("012012"))
        self.assertGreater(int(rows[3]["time_ns"]) - int(rows[0]["time_ns"]), 100_000_000)

    def test_a_stream_ends_with_its_reader_or_a_signal(self):
        for number in (signal.SIGPIPE, signal.SIGTERM):
            process = self.start([UTILYZE, "top", *FAST])
            self.assertIn("driver 580.00", process.stdout.readline())
            process.stdout.close() if number == signal.SIGPIPE else process.terminate()
            self.assertEqual(process.wait(node.PATIENCE_S), -number)

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "w") as full:
            _, err = self.call([UTILYZE, "top", *FAST], stdout=full, status=1)
        self.assertIn("No space left", err)

    def test_no_driver_or_no_gpu_is_said_at_once(self):
        (self.here / "libnvidia-ml.so.1").write_text("hides a real driver, and does not load")
        for command in ("top", "serve"):
            out, err = self.call([UTILYZE, command], {"LD_LIBRARY_PATH": "."}, status=1)
            self.assertEqual(out, "")
            self.assertRegex(err, "^utilyze: no NVIDIA driver was found .*Run this on a node")
        self.set(gpus=0)
        self.assertIn("srun --overlap", self.call([UTILYZE, "top"], status=1)[1])

    def test_bad_usage_names_what_is_wrong(self):
        for arguments, word in {
            "": "A command, such as run, report or top, is required",
            "tpo": "tpo",
            "top --interval 0": "--interval",
            "top --interval nan": "--interval",
            "top --source dcgm": "dcgm",
            "top --count -1": "--count",
            "top --once --count 2": "excludes",
            "top --table kernels": "--format csv",
            "serve --port 70000": "--port",
            "run": "after --",
            "run ./app": "after --",
            "run --counters some -- true": "'some' is not sampled, exact, stalls or off\n",
        }.items():
            with self.subTest(arguments):
                self.assertIn(word, self.call([UTILYZE, *arguments.split()], status=2)[1])

    def test_help_and_version(self):
        self.assertRegex(self.call([UTILYZE, "--version"])[0], r"^utilyze \d+\.\d+\.\d+\n$")
        for command in ([], ["run"], ["top"], ["serve"], ["doctor"]):
            self.assertIn("Examples:", self.call([UTILYZE, *command, "--help"])[0])


if __name__ == "__main__":
    unittest.main()

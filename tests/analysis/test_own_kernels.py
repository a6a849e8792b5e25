"""Whose a kernel is, and what the report says of the causes in the user's own."""

import json
import sys
import unittest
from pathlib import Path

from traces import DATA, MS, ToolTest, Trace

sys.path.append(str(Path(__file__).resolve().parent.parent / "gpu"))
from test_planted import PLANTED  # noqa: E402

APP, PACKAGES = "/home/a/app", "/home/a/venv/lib/python3.12/site-packages"
LAUNCHER = "/home/a/.triton/cache/X/__triton_launcher.cpython-312-x86_64-linux-gnu.so"
JIT, SCRIPT = f"{PACKAGES}/triton/runtime/jit.py", "/home/a/train.py"
QUIET = {"l2": 5, "l1": 5, "shared": 0, "fetch": 1, "delivery": 4, "atomics": 0, "fp64": 0}
CONFLICTS = {"l1": 97, "shared": 96, "delivery": 10}


def launches(name="work", dram=5, issue=15, units=(), files=(), trace=None, times=40, **fields):
    """`files` are those of its stack, from the outermost. `units` is None for no unit counters."""
    trace = trace or Trace()
    for file in files:
        parent = {"parent": fields["stack"]} if "stack" in fields else {}
        fields["stack"] = len(trace.lines)
        trace.add("frame", id=fields["stack"], file=file, line=3, function="run", **parent)
    counted = {} if units is None else QUIET | dict(units)
    return trace.kernel(
        name,
        times=times,
        counters=(99, 20, 0, dram, issue),
        units={f"{unit}_active": pct for unit, pct in counted.items()},
        **{"blocks": 8000, "binary": APP, "local_bytes": 0} | fields,
    )


def ids(report):
    return [finding["id"] for finding in report["findings"]]


def gain_of(report):
    return 1 / (1 - max([0] + [row["share_pct"] for row in report["findings"]]) / 100)


class Origins(ToolTest):
    def test_it_follows_from_the_binary_and_the_stack(self):
        torch, cupy = f"{PACKAGES}/torch/lib/libtorch_cuda.so", f"{PACKAGES}/cupy/cuda/function.so"
        inductor = f"{PACKAGES}/torch/_inductor/runtime/triton_heuristics.py"
        for origin, name, binary, files in (
            ("cuda", "_Z14my_sgemm_tiledPf", APP, ()),
            ("cuda", "_Z17cublas_like_cudnnPf", "/home/a/.cache/torch_extensions/x/x.so", [SCRIPT]),
            ("cuda", "saxpy", cupy, [SCRIPT]),
            ("cuda", "_Z6kernelPf", "", [APP, "/usr/local/cuda/lib64/libcudart.so.13"]),
            ("triton", "matmul_kernel", LAUNCHER, [SCRIPT, JIT]),
            ("triton", "matmul_kernel", "", [SCRIPT, JIT]),
            ("triton", "add_kernel", LAUNCHER, [SCRIPT, inductor]),
            ("cuda", "_ZN3cub6detail9transform16transform_kernelI4ModeEEvv", APP, ()),
            ("library", "_ZN3cub6detail9transform16transform_kernelI4ModeEEvv", torch, ()),
            ("library", "triton_poi_fused_add_0", LAUNCHER, [SCRIPT, inductor]),
            ("library", "rms_norm", LAUNCHER, [SCRIPT, f"{PACKAGES}/liger_kernel/rms.py", JIT]),
            ("library", "_Z11getrf_pivotPf", torch, [SCRIPT]),
            ("library", "cupy_add__float32", cupy, [SCRIPT]),
            ("library", "_ZN3cub6detail6reduceEPf", APP, ()),
            ("library", "ampere_sgemm_128x64_nn", APP, ()),
            ("library", "_Z6kernelPf", "", [APP, "/opt/x/libcusolver.so.12"]),
            ("library", "loop_add_fusion", "", [SCRIPT, f"{PACKAGES}/jax/_src/pjit.py"]),
            ("unknown", "_Z14my_sgemm_tiledPf", "", ()),
            ("unknown", "_Z999", "", ()),
        ):
            with self.subTest(name=name, binary=binary):
                report = self.json(launches(name, binary=binary, files=files, times=2))
                self.assertEqual(report["kernels"][0]["origin"], origin)

    def test_inductor_launches_the_users_triton_through_a_function_made_from_text(self):
        trace = Trace().add("frame", id=90, file=f"{PACKAGES}/torch/_inductor/runtime/x.py")
        trace.add("frame", id=91, parent=90, file="<string>", function="launcher")
        report = self.json(launches(binary=LAUNCHER, files=[JIT], trace=trace, stack=91))
        self.assertEqual(report["kernels"][0]["origin"], "triton")

    def test_a_librarys_kernel_is_listed_as_not_checked_until_it_is_claimed(self):
        trace = launches(units=CONFLICTS, binary=f"{PACKAGES}/myops/_C.so")
        report = self.json(trace)
        self.assertEqual(ids(report), [])
        unchecked = {row["id"]: row["reason"] for row in report["unchecked"]}
        self.assertIn("libraries' kernels, which have 100%", unchecked["bank_conflicts"])
        self.assertEqual(ids(self.json(trace, "--own", "myops")), ["bank_conflicts"])

    def test_a_name_changes_no_diagnosis(self):
        for name in ("mm", "my_sgemm_x", "cublas_gemm", "flash_attn", "conv2d", "use_doubles"):
            mangled = f"_Z{len(name)}{name}Pf"
            for expected, counters in (
                (["bank_conflicts"], {"units": CONFLICTS}),
                (["fp64"], {"units": {"fp64": 90}}),
                ([], {"issue": 80}),
            ):
                with self.subTest(name=name, expected=expected):
                    self.assertEqual(ids(self.json(launches(mangled, **counters))), expected)

    def test_advice_is_in_the_programs_language(self):
        spills = {"dram": 80, "local_bytes": 3704, "blocks": 100, "units": {"l1": 9}}
        in_triton = self.json(launches(binary=LAUNCHER, files=[SCRIPT, JIT], **spills))
        self.assertRegex(in_triton["findings"][0]["next_step"], "^Give.*num_warps")
        self.assertRegex(self.json(launches(**spills))["findings"][0]["next_step"], "ptxas")
        for trace in (launches("ampere_sgemm_128x64_nn", issue=80), launches(dram=90, binary="")):
            findings = self.json(trace)["findings"]
            self.assertEqual(len(findings), 1)
            self.assertNotIn("torch", json.dumps(findings))


class MissingCounters(ToolTest):
    def test_few_warps_are_not_blamed_without_the_unit_counters(self):
        for registers in (128, 255):
            report = self.json(launches(units=None, registers=registers))
            self.assertEqual((report["kernels"][0]["limit"], ids(report)), (None, ["unexplained"]))
        self.assertEqual(ids(self.json(launches(registers=128))), ["low_occupancy"])

    def test_fewer_registers_are_not_advised_where_they_would_spill(self):
        for more in ({"issue": 45}, {"local_bytes": 16}):
            self.assertNotIn("low_occupancy", ids(self.json(launches(registers=128, **more))))

    def test_a_kernel_that_lacks_them_is_named_as_not_checked(self):
        trace = launches("late", units=None, trace=launches("early", units=CONFLICTS))
        unchecked = {row["id"]: row["reason"] for row in self.json(trace)["unchecked"]}
        self.assertEqual(unchecked["bank_conflicts"], "no counters for late")

    def test_far_fewer_warps_than_a_block_has_are_unknown(self):
        for warps, shown in ((50, True), (1, False)):
            trace = Trace().kernel(times=40, threads=1024, counters=(99, warps, 0, 5, 15))
            [kernel] = self.json(trace)["kernels"]
            self.assertEqual(kernel["warps_active"]["source"] == "sampled", shown)

    def test_the_largest_kernel_is_accounted_for(self):
        for counters, in_a_finding in (({}, True), ({"issue": 80}, False)):
            trace = launches("largest", **counters)
            for name in ("b", "c"):
                launches(name, units=CONFLICTS, trace=trace, times=30)
            report = self.json(trace)
            self.assertEqual("largest:" in json.dumps(report["findings"]), in_a_finding)
            self.assertEqual(report["on_largest_kernel"] is None, in_a_finding)
        self.assertIn("The largest kernel, largest, has 40%", self.run_tool(trace).stdout)

    def test_a_benchmarks_first_kernel_is_not_start_up(self):
        trace = launches("naive", length=10 * MS, times=4, units={"l1": 98}, issue=3)
        report = self.json(launches("tuned", issue=80, times=60, trace=trace))
        self.assertEqual(ids(report), ["uncoalesced"])

    def test_nor_is_the_first_build_of_one(self):
        trace = launches(dram=85, local_bytes=3704, blocks=100, times=20)
        report = self.json(launches(dram=89, times=200, trace=trace))
        self.assertEqual(ids(report), ["register_spills"])


class Spills(ToolTest):
    def test_local_memory_counts_only_if_it_is_used(self):
        streaming = {"dram": 85, "issue": 10, "units": {"l1": 10, "l2": 33, "fetch": 4}}
        rewriting = {"issue": 17, "units": {"l1": 40, "l2": 45, "shared": 10, "delivery": 19}}
        for expected, fields in (
            (["register_spills"], streaming | {"local_bytes": 3704, "blocks": 800}),
            (["register_spills"], streaming | {"local_bytes": 128}),
            (["register_spills"], rewriting | {"local_bytes": 40, "blocks": 800}),
            ([], streaming | {"local_bytes": 32}),
            ([], streaming | {"local_bytes": 128, "blocks": 800}),
            ([], streaming | {"local_bytes": 4096, "blocks": 80_000}),
        ):
            with self.subTest(fields):
                self.assertEqual(ids(self.json(launches(**fields))), expected)

    def test_much_of_it_is_named_without_counters(self):
        for local_bytes, expected in ((3704, "register_spills"), (200, "unexplained")):
            report = self.json(Trace().kernel(times=9, binary=APP, local_bytes=local_bytes))
            self.assertEqual(ids(report), [expected])
            self.assertEqual(report["kernels"][0]["shapes"][0]["local_bytes"], local_bytes)
            self.assertIn("of local memory", report["findings"][0]["evidence"][0])

    def test_the_gate_names_it_from_a_baseline(self):
        self.run_tool("baseline", launches(), "-o", "base.json")
        done = self.run_tool(
            "diff", "base.json", launches(length=2 * MS, local_bytes=400), status=1
        )
        self.assertIn("local memory 0 B → 400 B", " ".join(done.stdout.split()))


class Ceiling(ToolTest):
    def ceiling(self, trace):
        ceiling = self.json(trace)["devices"][0]["ceiling"]
        return round(ceiling["speedup"], 1), ceiling["source"]

    def test_it_says_to_stop_only_where_no_waste_can_hide(self):
        self.assertEqual(self.ceiling(launches(dram=89)), (1.0, "sampled"))
        self.assertEqual(self.ceiling(launches(dram=89, units=None)), (1.0, "bound"))
        self.assertEqual(self.ceiling(launches(issue=89)), (1.0, "bound"))
        self.assertGreater(self.ceiling(launches(units=CONFLICTS))[0], 5)

    def test_it_allows_what_the_findings_promise_on_every_recording(self):
        for trace in sorted([*DATA.glob("*/causes/*.bin"), *DATA.glob("models/*.bin")]):
            report = self.json(trace)
            report["findings"] = [row for row in report["findings"] if row["id"] != "unexplained"]
            with self.subTest(trace.name):
                speedup = report["devices"][0]["ceiling"]["speedup"]
                self.assertGreaterEqual(speedup, 0.99 * min(gain_of(report), 100))


class MovedBytes(ToolTest):
    def test_an_operator_that_moves_more_than_its_sizes_need_is_named(self):
        for elements, is_named in ((10**8, True), (36 * 10**7, False)):
            trace = Trace("NVIDIA H100 80GB HBM3").add("frame", id=1, file=SCRIPT, line=3)
            call = {"function": "aten::gelu", "detail": f"f32[{elements}]", "count": 1}
            trace.add("frame", id=2, parent=1, kind="operator", **call)
            report = self.json(launches("_ZN2at6native4geluEv", dram=90, trace=trace, stack=2))
            moved = report["operators"][0]["moved_bytes"]
            self.assertAlmostEqual(moved / (0.9 * 3350 * 40 * MS), 1, delta=0.02)
            evidence = report["findings"][0]["evidence"][-1]
            self.assertEqual(evidence.startswith("aten::gelu moves 3.8 times"), is_named, evidence)

    def test_a_fused_operator_with_a_tensor_of_unknown_sizes_has_no_bytes(self):
        for inputs, expected in (("f32[100] f32[100]", 32_000), ("_ f32[100]", None)):
            call = {"function": "inductor::relu+mul", "detail": inputs, "count": 1}
            trace = Trace().add("frame", id=1, kind="operator", **call)
            [row] = self.json(launches(trace=trace, stack=1))["operators"]
            self.assertEqual(row["bytes"], expected)


class Recordings(ToolTest):
    """Of tests/gpu/programs/ on an H100."""

    def report(self, name):
        return self.json(DATA / f"h100/causes/{name}.bin", "--top", "0")

    def first_causes(self, name):
        return {
            row["short_name"]: row["causes"][0]["id"]
            for row in self.report(name)["kernels"]
            if row["origin"] != "library" and row["causes"]
        }

    def test_each_planted_cause_comes_first_and_no_twin_has_one(self):
        for name, cases in PLANTED.items():
            planted = {slow: cause for slow, _, cause in cases if cause != "divergence"}
            self.assertEqual(self.first_causes(name), planted)
            self.assertLessEqual(set(planted.values()), set(ids(self.report(name))))

    def test_the_textbooks_kernels_in_cuda(self):
        kernels = {
            "atomics": "sum_atomic histogram_global",
            "bank_conflicts": "sum_interleaved transpose_banks gemm_scores_banks",
            "fp64": "stencil_doubles softmax_doubles",
            "low_occupancy": "stencil_small_blocks softmax_much_shared",
            "register_spills": "histogram_private softmax_stack attention_spills "
            "attention_some_spills",
            "small_grid": "sum_few_blocks",
            "uncoalesced": "sum_chunks transpose_stores transpose_loads stencil_columns "
            "softmax_thread_rows",
        }
        expected = {name: cause for cause, names in kernels.items() for name in names.split()}
        self.assertEqual(self.first_causes("textbook"), expected)

    def test_and_in_triton(self):
        spilling = ("softmax_spills", "softmax_few_spills", "matmul_spills", "attention_spills")
        expected = dict.fromkeys(spilling, "register_spills") | {
            "softmax_columns": "uncoalesced",
            "sum_atomic": "atomics",
            "sum_few_blocks": "small_grid",
        }
        self.assertEqual(self.first_causes("textbook_triton"), expected)

    def test_causes_are_named_though_most_of_the_time_is_compiling(self):
        report = self.report("textbook_triton")
        self.assertLessEqual({"register_spills", "uncoalesced"}, set(ids(report)))
        self.assertNotIn("FillFunctor", json.dumps(report["findings"]))

    def test_a_summary_keeps_origins_local_memory_and_causes(self):
        trace = DATA / "h100/causes/planted_triton.bin"
        self.run_tool("summarise", trace, "-o", "summary.bin")
        self.assertEqual(self.json("summary.bin")["findings"], self.json(trace)["findings"])
        for summary in ("summary.bin", DATA / "summary_2_kernels.bin"):
            rows = {row["short_name"]: row for row in self.json(summary)["kernels"]}
            row = rows["flash_forward"]
            self.assertEqual(
                (row["origin"], row["shapes"][0]["local_bytes"], row["causes"][0]["id"]),
                ("triton", 1336, "register_spills"),
            )


if __name__ == "__main__":
    unittest.main()

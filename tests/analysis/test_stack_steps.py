"""Steps that stacks show, in made-up programs whose kernels all look alike."""

import random
import unittest

from stacks import LIBRARY, StackTrace
from traces import MS, US, ToolTest

OPTIMISER = f"{LIBRARY}/torch/optim/optimizer.py:517 Optimizer.profile_hook_step.<locals>.wrapper"
AUTOTUNER = f"{LIBRARY}/triton/runtime/autotuner.py:160 Autotuner._bench"
BACKWARD = {"kind": "backward", "function": "MmBackward0"}


class Program(StackTrace):
    """Each method takes a line of main(), and any frames between that and its own."""

    def __init__(self, **process):
        super().__init__(**process)
        self.starts = []

    def at(self, line, *frames):
        return self.stack(f"/app/main.py:{line} main", *frames)

    def load(self, line, *frames):
        self.starts.append(self.now + US)
        return self.copy(20 * US, stack=self.at(line, *frames))

    def forward(self, line, *frames, scale=1, **fields):
        for place in (5, *[6, 7] * 8, 8):
            stack = self.at(line, *frames, f"/app/model.py:{place} Net.forward")
            self.kernel("gemm", int(100 * US * scale), stack=stack, **fields)
        return self

    def backward(self, line, *frames):
        stack = self.at(line, *frames, "/app/model.py:6 Net.forward", BACKWARD)
        return self.kernel("gemm", 200 * US, 18, stack=stack)

    def update(self, line):
        return self.kernel("gemm", 300 * US, stack=self.at(line, OPTIMISER))

    def language_model(self, line, *frames, scale=1, batch=1, **fields):
        stack = self.at(line, *frames, "/app/model.py:30 Llama.forward")
        for name in ("embedding", *("rms_norm", "gemm", "flash_fwd") * 6):
            self.kernel(name, 10 * US * scale, blocks=batch * scale, stack=stack, **fields)
        picks = self.at(line, *frames, "/app/main.py:70 pick")
        return self.kernel("argmax", 10 * US, blocks=batch, stack=picks)


class StackSteps(ToolTest):
    def loops(self, trace):
        return [(row["kind"], row["count"]) for row in self.json(trace)["steps"]]

    def test_training_with_any_accumulation_sizes_and_logging(self):
        for seed in range(12):
            chance = random.Random(seed)
            batches, sizes = chance.choice((1, 3, 4)), chance.choice(((1,), (1, 2, 3)))
            trace, starts = Program(), []
            for step in range(24):
                starts.append(trace.now)
                for _ in range(batches):
                    trace.load(10).forward(11, scale=sizes[step % len(sizes)]).backward(11)
                trace.update(14)
                if step % 5 == seed % 5:
                    trace.copy(5 * US, stack=trace.at(16))
            main, *inner = self.json(trace)["steps"]
            lengths = sorted(b - a for a, b in zip(starts, starts[1:], strict=False))
            with self.subTest(seed=seed):
                self.assertEqual((main["kind"], main["source"]), ("optimiser_step", "stacks"))
                self.assertEqual((main["count"], main["starts_at"]["line"]), (24, 10))
                self.assertAlmostEqual(main["median_ns"] / lengths[11], 1, delta=0.01)
                self.assertEqual(
                    [(row["kind"], row["count"]) for row in inner],
                    [("micro_batch", 24 * batches)] if batches > 1 else [],
                )

    def test_a_closure_within_the_optimiser_and_an_evaluation(self):
        trace = Program()
        closure = (OPTIMISER, f"{LIBRARY}/lightning/loop.py:9 Closure.closure")
        for step in range(1, 31):
            trace.load(10).forward(14, *closure).backward(14, *closure).update(14)
            for _ in range(12 if step % 10 == 0 else 0):
                trace.load(20, "/app/main.py:40 validate").forward(20, "/app/main.py:41 validate")
        self.assertEqual(self.loops(trace), [("optimiser_step", 30), ("evaluation", 36)])
        self.assertEqual(sorted(self.json(trace)["steps"][0]["slow_steps"]), [10, 20])

    def test_two_optimisers_make_one_step_and_no_micro_batches(self):
        trace = Program()
        for _ in range(10):
            trace.load(10).forward(11).backward(11).update(12).forward(13).backward(13).update(14)
        self.assertEqual(self.loops(trace), [("optimiser_step", 10)])

    def test_a_rollout_and_its_updates_are_one_step(self):
        trace = Program()
        for _ in range(5):
            for _ in range(30):
                trace.load(10).forward(11).kernel("multinomial", 5 * US, stack=trace.at(12))
            for _ in range(6):
                trace.load(20).forward(21).backward(21).update(22)
        self.assertEqual(
            self.loops(trace), [("step", 5), ("optimiser_step", 30), ("iteration", 150)]
        )

    def test_layers_and_a_statement_of_two_lines_are_no_loops(self):
        self.assertNotIn(
            "stacks", [row["source"] for row in self.json(Program().forward(3))["steps"]]
        )
        trace = Program()
        for _ in range(9):
            trace.load(10).forward(11).kernel("add", stack=trace.at(10))
            trace.copy(5 * US, stack=trace.at(12))
        self.assertEqual(self.loops(trace), [("step", 9)])

    def test_a_prefetch_on_another_stream_does_not_cut_a_step(self):
        trace = Program()
        for _ in range(9):
            trace.forward(11, stream=7).copy(5 * US, stream=9, stack=trace.at(10))
            trace.forward(11, "/app/main.py:50 head", stream=7)
            trace.copy(5 * US, stream=7, stack=trace.at(12))
        self.assertEqual(self.loops(trace), [("step", 9)])

    def test_requests_take_one_batch_size_or_a_call_of_generate(self):
        def serve(batches, *frames):
            trace = Program()
            for number, batch in enumerate(batches):
                trace.load(10).language_model(11, *frames, scale=40, batch=batch)
                for _ in range(10 + number):
                    trace.language_model(20, *frames, batch=batch)
            return trace

        self.assertEqual(self.loops(serve([1] * 5)), [("request", 5), ("token", 60)])
        self.assertIn("time to first token is 7.6", self.run_tool(serve([1] * 5)).stdout)
        self.assertEqual(self.loops(serve([1, 2, 3, 4, 5])), [("token", 60), ("prefill", 5)])
        trace = Program()
        for batch in range(1, 6):
            trace.load(10)
            for _ in range(12):
                trace.load(11, "/app/main.py:60 generate")
                trace.language_model(11, "/app/main.py:61 generate", batch=batch)
        self.assertEqual(self.loops(trace), [("request", 5), ("token", 60)])

    def test_continuous_batching_has_tokens_by_graph_and_prefills(self):
        trace, chance = Program(), random.Random(1)
        for step in range(300):
            if step % 11 == 0 or chance.random() < 0.03:
                trace.load(10).language_model(11, scale=40)
            batch = (2, 4)[step // 50 % 2]
            trace.load(19).language_model(
                20, scale=batch, batch=batch, graph=batch, correlation=step + 1
            )
        tokens, prefills = self.json(trace)["steps"]
        self.assertEqual(
            (tokens["kind"], tokens["count"], prefills["kind"]), ("token", 300, "prefill")
        )
        self.assertAlmostEqual(prefills["median_ns"] / US, 19 * 401 + 11, delta=1)
        self.assertEqual([row["graph"] for row in tokens["graphs"]], [2, 4])
        for row in tokens["graphs"]:
            self.assertAlmostEqual(
                row["median_ns"] / US, 19 * (10 * row["graph"] + 1) + 32, delta=4
            )

    def test_prompts_that_join_a_large_batch_need_not_be_long(self):
        trace, chance = Program(), random.Random(2)
        for step in range(200):
            if step == 0 or chance.random() < 0.12:
                trace.load(10).language_model(11, batch=500)
            trace.load(19).language_model(20, batch=128, graph=1, correlation=step + 1)
        self.assertEqual([kind for kind, _ in self.loops(trace)], ["token", "prefill"])

    def test_a_librarys_beam_search_gives_tokens_without_an_argmax(self):
        search = f"{LIBRARY}/transformers/generation/utils.py"
        trace, generate = Program(), f"{search}:2500 GenerationMixin.generate"
        for number in range(5):
            trace.load(10)
            for _ in range(10 + number):
                trace.forward(11, generate, f"{search}:3500 GenerationMixin._beam_search")
                stack = trace.at(11, generate, f"{search}:3510 GenerationMixin._beam_search")
                trace.kernel("gatherTopK", 5 * US, stack=stack)
        self.assertEqual(self.loops(trace), [("request", 5), ("token", 60)])

    def test_without_stacks_a_pass_that_takes_input_is_a_step_and_its_epoch_is_not(self):
        trace = Program()
        for _ in range(5):
            for passes, kernels in ((30, ("fprop", "fusion", "dgrad", "wgrad")), (6, ("fprop",))):
                for _ in range(passes):
                    trace.copy(20 * US)
                    for name in kernels:
                        trace.kernel(name, 100 * US, 3)
        main = self.json(trace)["steps"][0]
        self.assertEqual((main["kind"], main["count"]), ("step", 150))

    def test_without_stacks_half_of_a_solvers_iteration_is_no_loop(self):
        trace = Program()
        for solve in range(20):
            trace.kernel("begin", 10 * US)
            for _ in range(15 + solve * solve % 23):
                for name in ("laplace", "dot", "combine", "combine", "dot", "combine"):
                    trace.kernel(name, 50 * US)
        solves, iterations = self.json(trace)["steps"]
        self.assertEqual((solves["count"], iterations["median_ns"]), (20, 306 * US))

    def test_a_sweep_and_an_autotuner_have_no_steps(self):
        for with_stacks in (True, False):
            trace = Program()
            for blocks in (100, 400, 1600, 6400):
                for _ in range(50):
                    for line in (10, 11):
                        stack = {"stack": trace.at(line)} if with_stacks else {}
                        trace.kernel(f"k{line}", blocks * 100, blocks=blocks, **stack)
            self.assertEqual(self.loops(trace), [])
        trace = Program()
        for _ in range(500):
            trace.kernel("flush", stack=trace.at(3, AUTOTUNER)).kernel(stack=trace.at(3, AUTOTUNER))
        self.assertEqual(self.loops(trace.kernel(stack=trace.at(3))), [])

    def test_an_early_compilation_is_warm_up_and_a_late_one_is_slow(self):
        trace = Program()
        for step in range(1, 41):
            trace.load(10)
            if step in (1, 4, 30):
                trace.host(2000 * MS, trace.at(11, AUTOTUNER))
                trace.kernel("FillFunctor_elementwise", times=300, stack=trace.at(11, AUTOTUNER))
            trace.forward(11).backward(11).update(12)
        report = self.json(trace)
        self.assertEqual(
            (report["steps"][0]["warm_up_count"], report["steps"][0]["slow_steps"]), (4, [30])
        )
        (fills,) = [row for row in report["kernels"] if "Fill" in row["name"]]
        self.assertEqual(fills["startup_count"], 900)
        self.assertNotIn("Fill", str(report["findings"]))

    def test_a_long_run_keeps_its_count(self):
        trace = Program()
        for step in range(20_000):
            trace.load(10).kernel(stack=trace.at(11)).update(12)
            trace.wait(900 * MS if step == 17_000 else 0)
        (loop,) = self.json(trace)["steps"]
        self.assertEqual((loop["count"], loop["median_ns"]), (20_000, 1323 * US))
        self.assertEqual(loop["slow_steps"], [17_001])


if __name__ == "__main__":
    unittest.main()

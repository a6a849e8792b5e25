"""Sampled against exact counters, on recordings from an H100 and an H200."""

import sys
import unittest
from pathlib import Path

from traces import CORPUS, DATA, ToolTest, needs_corpus

sys.path += [str(Path(__file__).resolve().parent.parent / name) for name in ("bench", "gpu")]
import accuracy  # noqa: E402


def scores(workload, gpu="h100"):
    return accuracy.scores(*(DATA / f"{gpu}/{workload}_{kind}.bin" for kind in ("auto", "exact")))


class Recordings(ToolTest):
    def test_a_strictly_periodic_program_of_uneven_kernels(self):
        for metric, score in scores("training_steps").items():
            with self.subTest(metric):
                self.assertGreater(score.solved, 0.95)
                self.assertLess(score.error, 1.5)
                self.assertGreater(score.held, 0.9)

    def test_models_keep_the_accuracy_that_the_docs_give(self):
        for workload, error in (("train", 2), ("vit", 2.2), ("recommender", 1.1), ("prefill", 3.3)):
            for metric, score in scores(workload, "h200").items():
                with self.subTest(workload=workload, metric=metric):
                    self.assertGreater(score.solved, 0.9)
                    self.assertLess(score.error, error)
                    self.assertGreater(score.held, 0.9)

    def test_tensor_activity_is_within_its_targets(self):
        for workload, gpu, error in (
            *((fixed, "h200", 1.5) for fixed in ("train", "convnet", "vit", "decode")),
            ("prefill", "h200", 2),
            ("finetune", "h100", 1.2),
            ("four_streams", "h100", 0.5),
        ):
            row = scores(workload, gpu)
            with self.subTest(workload):
                self.assertLess(row["tensor_active"].error, error)
                self.assertGreaterEqual(min(score.held for score in row.values()), 0.93)

    def test_four_competing_streams_get_honest_intervals_and_a_note(self):
        for metric, score in scores("four_streams").items():
            with self.subTest(metric):
                self.assertGreater(score.solved, 0.5)
                self.assertGreater(score.held, 0.9)
        self.assertLess(scores("four_streams")["dram_active"].error, 4)
        notices = self.json(DATA / "h100/four_streams_auto.bin")["notices"]
        self.assertIn("crowded", [notice["code"] for notice in notices])

    @needs_corpus
    def test_thousands_of_shapes(self):
        sampled, exact = (Path(CORPUS, f"h200/encoder{kind}.bin") for kind in ("", "_exact"))
        # The power cap slowed the sampled run alone, which lowered its DRAM mean by 2.7 points.
        errors = dict(zip(accuracy.METRICS, (2, 0.7, 1, 3, 1.4), strict=True))
        for metric, score in accuracy.scores(sampled, exact).items():
            with self.subTest(metric):
                self.assertGreater(score.solved, 0.95)
                self.assertLess(score.error, errors[metric])
                self.assertGreater(score.held, 0.9)
        self.assertEqual([row["code"] for row in self.json(sampled)["notices"]], ["pooled_shapes"])


if __name__ == "__main__":
    unittest.main()

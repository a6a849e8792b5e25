// How often the gate cries wolf, and how often it misses one.
#include <gtest/gtest.h>

#include <random>

#include "analysis/common/durations.h"
#include "gate/gate.h"

namespace utilyze::gate {
namespace {

constexpr int kKernels = 10;
constexpr int kTrials = 2000;
constexpr double kStepNs = 1'100'000;

/// Each kernel drifts by 1% between runs, on its own, and varies by 3% within one. One launch in a
/// hundred takes 2 to 10 times as long.
Side simulate(std::mt19937& random, int repeats, int launches, int slowed_kernel) {
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  Side side(repeats);
  for (gate::Run& run : side) {
    for (int kernel = 0; kernel < kKernels; ++kernel) {
      const double mean = 20'000.0 * (kernel + 1) * (1 + 0.01 * normal(random)) *
                          (kernel == slowed_kernel ? 1.1 : 1);
      analysis::Durations durations;
      for (int launch = 0; launch < launches; ++launch) {
        const double outlier = uniform(random) < 0.01 ? 2 + 8 * uniform(random) : 1;
        durations.add(static_cast<std::uint64_t>(mean * outlier * (1 + 0.03 * normal(random))));
      }
      const std::string name = std::to_string(kernel);
      run.kernels[name] = {name,
                           name,
                           name,
                           1.0 * launches,
                           static_cast<double>(durations.total()),
                           mean,
                           durations.trimmed()};
      run.busy_ns += static_cast<double>(durations.total());
    }
    // The host keeps the GPU waiting for a fifth of each step, and drifts by 8% between runs.
    const double idle_ns = 0.25 * kStepNs * (1 + 0.08 * normal(random));
    run.idle_ns = idle_ns * launches;
    run.steps = StepFigures{.count = 1.0 * launches,
                            .timed_count = launches - 1.0,
                            .ns = run.sum(&KernelFigures::median_ns) + idle_ns,
                            .spread_ns = 0.01 * kStepNs,
                            .idle_ns = idle_ns,
                            .kernel_count = kKernels,
                            .work_pct = 100};
  }
  return side;
}

struct Setting {
  int base_repeats;
  int next_repeats;
  int launches;
};

class Simulated : public testing::TestWithParam<Setting> {};

TEST_P(Simulated, UnderOnePercentOfFalseAlarmsAndOverNinetyNineOfSlowdownsCaught) {
  const auto [base_repeats, next_repeats, launches] = GetParam();
  std::mt19937 random(launches + base_repeats);
  int false_alarms = 0;
  int caught = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Side base = simulate(random, base_repeats, launches, -1);
    false_alarms +=
        compare(base, simulate(random, next_repeats, launches, -1), {}, false).exit_status() !=
                ExitStatus::kFine
            ? 1
            : 0;
    const Outcome slowed =
        compare(base, simulate(random, next_repeats, launches, trial % kKernels), {}, false);
    for (const KernelChange& kernel : slowed.kernels) {
      caught += kernel.verdict == Verdict::kSlower && kernel.id == std::to_string(trial % kKernels)
                    ? 1
                    : 0;
    }
  }
  std::cout << false_alarms << " false alarms and " << caught << " caught of " << kTrials << '\n';
  EXPECT_LT(false_alarms, kTrials / 100);
  EXPECT_GT(caught, kTrials * 99 / 100);
}

INSTANTIATE_TEST_SUITE_P(Gate, Simulated,
                         testing::Values(Setting{1, 1, 50}, Setting{1, 1, 200}, Setting{3, 3, 50},
                                         Setting{5, 1, 50}, Setting{5, 5, 20}),
                         [](const auto& each) {
                           return std::to_string(each.param.next_repeats) + "Against" +
                                  std::to_string(each.param.base_repeats) + "Of" +
                                  std::to_string(each.param.launches) + "Launches";
                         });

TEST(Trimmed, SizesOfOneShapeAreNoNoiseButOutliersAreLeftOut) {
  analysis::Durations durations;
  for (std::uint64_t launch = 0; launch < 100; ++launch) {
    durations.add((launch % 2 == 0 ? 100'000 : 300'000) + 10 * launch);
  }
  const Trimmed two_sizes = durations.trimmed();
  EXPECT_NEAR(two_sizes.total_ns, 20.05e6, 1e4);
  EXPECT_LT(std::sqrt(two_sizes.variance), 0.001 * two_sizes.total_ns);
  durations.add(1'000'000'000);
  EXPECT_NEAR(durations.trimmed().total_ns / two_sizes.total_ns, 1.01, 0.01);
}

}  // namespace
}  // namespace utilyze::gate

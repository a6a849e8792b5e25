// Counters under an SM clock that is not steady.
#include <random>

#include "analysis/expectations.h"

namespace utilyze::test {
namespace {

struct Load {
  Shape shape;
  double tensor = 0;
  double issue = 0;
  double dram = 0;
};

const std::array<Load, 2> kLoads{{{{.id = 0, .name = "gemm", .grid = {800, 1, 1}}, 88, 12, 20},
                                  {{.id = 1, .name = "gelu", .grid = {800, 1, 1}}, 0, 75, 55}}};

/// In each sample the two loads run once, for random times. The SMs' counters are shares of their
/// cycles, of which the matrix product has fewer.
Report dipping_run(double dip, std::optional<std::uint32_t> working_mhz = {}) {
  return report_of([&](Visitor& out) {
    out.on_device(kTestDevice);
    std::mt19937 random(1);
    for (Time i = 1; i <= 1000; ++i) {
      std::array<MetricValue, 3> metrics{
          {{"tensor_active", 0}, {"issue_active", 0}, {"dram_active", 0}}};
      Time now = i * kMillisecond;
      double cycles = 1;
      for (const Load& load : kLoads) {
        const Time length = 100'000 + random() % 400'000;
        out.on_kernel({.start = now, .end = now + length, .shape = &load.shape});
        now += length;
        const double share = static_cast<double>(length) / kMillisecond;
        const double clock = 1 - dip * load.tensor / 100;
        cycles -= share * (1 - clock);
        metrics[0].value += share * clock * load.tensor;
        metrics[1].value += share * clock * load.issue;
        metrics[2].value += share * load.dram;
      }
      metrics[0].value /= cycles;
      metrics[1].value /= cycles;
      out.on_sample({0, i * kMillisecond, (i + 1) * kMillisecond, metrics});
    }
    if (working_mhz) {
      out.on_clock_reading({.start = 1, .sm_mhz = 2000});
      out.on_clock_reading({.start = 1000 * kMillisecond, .sm_mhz = working_mhz});
    }
  });
}

TEST(ClockDip, AMatrixProductsNeighbourKeepsItsIssueRate) {
  for (const double dip : {0.0, 0.1, 0.2}) {
    const Report report = dipping_run(dip);
    for (const Load& load : kLoads) {
      SCOPED_TRACE(std::string(load.shape.name) + " at a dip of " + std::to_string(dip));
      const Counters& counters = kernel_named(report, load.shape.name).counters;
      expect_value(counters[metric::kIssueActive], load.issue, 0.6);
      expect_value(counters[metric::kDramActive], load.dram, 0.1);
    }
  }
}

TEST(ClockDip, AMatrixProductKeepsItsTensorActivity) {
  for (const double dip : {0.0, 0.1}) {
    const Counters counters = kernel_named(dipping_run(dip), "gemm").counters;
    expect_value(counters[metric::kTensorActive], 88, 0.6);
  }
}

TEST(ClockDip, UnderAPowerCapTheDramIntervalReachesTowardsTheFullClocksValue) {
  const Counters steady = kernel_named(dipping_run(0, 2000), "gelu").counters;
  const Counters capped = kernel_named(dipping_run(0, 1500), "gelu").counters;
  EXPECT_EQ(capped[metric::kDramActive]->pct, steady[metric::kDramActive]->pct);
  EXPECT_GT(*capped[metric::kDramActive]->error, *steady[metric::kDramActive]->error + 3);
  EXPECT_EQ(capped[metric::kIssueActive]->error, steady[metric::kIssueActive]->error);
}

}  // namespace
}  // namespace utilyze::test

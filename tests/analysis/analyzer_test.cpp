#include <gmock/gmock.h>

#include <random>

#include "support/recorded.h"
#include "support/simulation.h"
#include "trace/metrics.h"

namespace utilyze::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

constexpr Shape kNarrow{0, "_Z1kv", {25, 1, 1}, {1024, 1, 1}};
constexpr Shape kWide{1, "_Z1kv", {100, 1, 1}, {32, 1, 1}};

Kernel launch(const Shape& shape, Time start, Time end) {
  return {.start = start, .end = end, .shape = &shape};
}

TEST(Analyzer, BusyTimeIsTheUnionOfWorkInAnyOrderAcrossChunks) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::vector<bool> busy(2100);
    const Report report = report_of_bytes({encode([&](Visitor& out, const auto& flush) {
      for (int i = 0; i < 60; ++i) {
        const Time start = 1 + random() % 2000;
        const Time end = start + 1 + random() % 50;
        std::fill(busy.begin() + start, busy.begin() + end, true);
        if (i % 3 == 0) {
          out.on_copy({.start = start, .end = end});
        } else if (i % 7 == 0) {
          out.on_memset({.start = start, .end = end});
        } else {
          out.on_kernel(launch(kWide, start, end));
        }
        if (random() % 8 == 0) {
          flush();
        }
      }
    })});
    const DeviceRow& device = report.devices.at(0);
    const auto first = std::ranges::find(busy, true);
    const auto last = std::ranges::find(busy.rbegin(), busy.rend(), true).base();
    EXPECT_EQ(device.busy_ns, static_cast<Time>(std::ranges::count(busy, true)));
    EXPECT_EQ(device.span_ns, static_cast<Time>(last - first));
    EXPECT_EQ(device.idle_ns, device.span_ns - device.busy_ns);
  }
}

TEST(Analyzer, WithoutCountersThereAreBoundsAndUnknownsButNoZeros) {
  const Report report = report_of([](Visitor& out) {
    out.on_device(kTestDevice);
    out.on_kernel(launch(kNarrow, 1000, 1300));
    out.on_kernel(launch(kWide, 1700, 1800));
  });
  const KernelRow& kernel = report.kernels.at(0);
  EXPECT_EQ(kernel.name, "k()");
  EXPECT_THAT(kernel.timing, FieldsAre(2, 400, 100, 300, 200, testing::_));
  EXPECT_THAT(*kernel.counters[metric::kSmActive],
              FieldsAre((3 * 25 + 100) / 4.0, Source::kBound, std::nullopt));
  EXPECT_EQ(kernel.shapes.at(0).counters[metric::kWarpsActive]->pct, 12.5);
  EXPECT_FALSE(kernel.counters[metric::kDramActive]);
  EXPECT_THAT(*report.devices.at(0).counters[metric::kSmActive],
              FieldsAre(175 / 8.0, Source::kBound, std::nullopt));
}

TEST(Analyzer, ADevicesValueNeverExceedsWhatItsWorkAllowsAndItsBoundCoversMemsets) {
  const std::array<MetricValue, 1> metrics{{{"sm_active", 1}}};
  const Report sampled = report_of([&](Visitor& out) {
    out.on_device(kTestDevice);
    out.on_kernel(launch(kNarrow, 1000, 2000));
    out.on_sample({0, 1000, 101'000, metrics});
  });
  EXPECT_EQ(sampled.devices.at(0).counters[metric::kSmActive]->pct, 25);

  const Report bound = report_of([](Visitor& out) {
    out.on_device(kTestDevice);
    out.on_kernel(launch(kNarrow, 1000, 2000));
    out.on_memset({.start = 2000, .end = 3000});
  });
  EXPECT_EQ(bound.devices.at(0).counters[metric::kSmActive]->pct, (25 + 100) / 2.0);
}

TEST(Analyzer, WithoutADeviceRecordEvenTheBoundIsUnknown) {
  const Report report = report_of([](Visitor& out) { out.on_kernel(launch(kWide, 1, 2)); });
  EXPECT_FALSE(report.kernels.at(0).counters[metric::kSmActive]);
  EXPECT_FALSE(report.devices.at(0).counters[metric::kSmActive]);
}

TEST(Analyzer, AKernelIsExactOnlyIfItsShapesWereMeasured) {
  const Report report = report_of([](Visitor& out) {
    out.on_device(kTestDevice);
    for (const auto& [start, pct] : {std::pair<Time, double>{1000, 20}, {2000, 24}}) {
      const std::array<MetricValue, 1> metrics{{{"sm_active", pct}}};
      out.on_kernel(launch(kNarrow, start, start + 100));
      out.on_measurement({0, start, start + 100, &kNarrow, metrics});
    }
    out.on_kernel(launch(kWide, 3000, 3100));
  });
  const KernelRow& kernel = report.kernels.at(0);
  EXPECT_THAT(*kernel.shapes.at(0).counters[metric::kSmActive],
              FieldsAre(22, Source::kExact, std::nullopt));
  EXPECT_EQ(kernel.shapes.at(0).measured_launches, 2U);
  EXPECT_EQ(kernel.counters[metric::kSmActive]->source, Source::kBound);
  EXPECT_EQ(report.notices.at(0).code, "exact_timing");
}

TEST(Analyzer, ZeroOrReversedTimesCountUnderLossesOnly) {
  const Report report = report_of([](Visitor& out) {
    for (const auto& [start, end] :
         {std::pair<Time, Time>{0, 0}, {0, 900}, {900, 0}, {900, 800}, {10, 20}}) {
      out.on_kernel(launch(kWide, start, end));
    }
    out.on_loss({"dropped_records", 5});
    out.on_loss({"dropped_records", std::nullopt});
  });
  EXPECT_TRUE(report.complete);
  EXPECT_EQ(report.kernels.at(0).timing.count, 1U);
  EXPECT_EQ(report.devices.at(0).span_ns, 10U);
  EXPECT_THAT(report.losses, ElementsAre(FieldsAre("dropped_records", std::nullopt),
                                         FieldsAre("invalid_timestamps", 4)));
}

TEST(Analyzer, APauseIsNotIdleTime) {
  const Report report = report_of([](Visitor& out) {
    out.on_device(kTestDevice);
    out.on_kernel(launch(kWide, 100, 200));
    out.on_pause({150, 900});
    out.on_kernel(launch(kWide, 1000, 1100));
    out.on_pause({1200, 5000});
  });
  EXPECT_EQ(report.devices.at(0).paused_ns, 700U);
  EXPECT_EQ(report.devices.at(0).idle_ns, 100U);
}

TEST(Analyzer, TracesShareADeviceOnlyIfItsUuidIsTheSame) {
  const auto process = [](DeviceId ordinal, const char* uuid, Time start) {
    return encode([=](Visitor& out, const auto&) {
      out.on_device({.id = ordinal, .uuid = uuid});
      out.on_kernel({.device = ordinal, .start = start, .end = start + 100, .shape = &kNarrow});
      out.on_um_fault({Processor::gpu(ordinal), start, start});
    });
  };
  const Report report = report_of_bytes(
      {process(0, "GPU-a", 100), process(0, "GPU-b", 100), process(5, "GPU-a", 150)});
  ASSERT_EQ(report.devices.size(), 2U);
  EXPECT_EQ(report.devices[0].busy_ns, 150U);
  EXPECT_EQ(report.devices[1].id, 1U);
  EXPECT_EQ(report.kernels.at(0).shapes.at(0).timing.count, 3U);
  EXPECT_THAT(report.unified_memory.faults,
              ElementsAre(FieldsAre(Processor::gpu(0), Access::kUnknown, 2),
                          FieldsAre(Processor::gpu(1), Access::kUnknown, 1)));
}

}  // namespace
}  // namespace utilyze::test

// The second pass over a trace, and the bounded summaries that it makes.
#include <deque>
#include <numeric>
#include <random>

#include "analysis/overview/ownership.h"
#include "analysis/overview/timeline.h"
#include "profile/unified_memory.h"
#include "support/recorded.h"
#include "support/scratch.h"

namespace utilyze::test {
namespace {

using analysis::EventBlock;
using analysis::RowKind;
using Flush = std::function<void()>;

constexpr Shape kShort{.id = 0, .name = "short"};
constexpr Shape kLong{.id = 1, .name = "long"};

class Overview : public ScratchTest {
 protected:
  void add_trace(const std::string& bytes, DeviceId id_of_gpu_0 = 0) {
    const std::string path = std::to_string(readers.size());
    write_file(path, bytes);
    traces.readers.push_back(&readers.emplace_back(std::move(*TraceReader::open(path))));
    traces.device_ids.push_back({{0, id_of_gpu_0}});
  }

  std::deque<TraceReader> readers;
  analysis::AnalysedTraces traces;
};

TEST_F(Overview, ARewoundReaderGivesTheSameRecordsShapesAndLosses) {
  const std::string whole = encode([](Visitor& out, const Flush& flush) {
    for (const Time time : {300, 100, 200}) {
      out.on_kernel({0, 0, time, time + 1, time == 100 ? &kLong : &kShort});
      flush();
    }
  });
  add_trace(whole.substr(0, whole.size() - 80));
  struct Log : Visitor {
    void on_kernel(const Kernel& record) override {
      kernels.emplace_back(record.start, record.shape);
    }
    void on_loss(const Loss& record) override { losses[std::string(record.kind)] += *record.count; }

    std::vector<std::pair<Time, const Shape*>> kernels;
    std::map<std::string, std::uint64_t> losses;
  };
  TraceReader& reader = readers.front();
  Log first;
  Log partial;
  Log again;
  reader.read_all(first);
  reader.rewind();
  EXPECT_EQ(reader.remaining("kernel"), 2);
  reader.read_next(partial);
  reader.rewind();
  reader.read_all(again);
  ASSERT_EQ(first.kernels.size(), 2);
  EXPECT_EQ(first.kernels[0].second->name, "long");
  EXPECT_EQ(first.losses.at("cut_off"), 1);
  EXPECT_TRUE(again.kernels == first.kernels);
  EXPECT_EQ(again.losses, first.losses);
}

TEST_F(Overview, MergingKeepsCountsBusyTimeMeansAndWhatIsLong) {
  constexpr Time kSecond = 1'000'000'000;
  add_trace(encode([](Visitor& out, const Flush& flush) {
    out.on_kernel({0, 7, kSecond, 2 * kSecond, &kLong});
    // Later chunks first, and within them the latest kernel first.
    for (Time time = 3 * kSecond + 10'000'000; time > 3 * kSecond; time -= 1000) {
      out.on_kernel({0, 7, time, time + 300, &kShort});
      const std::array<MetricValue, 1> values{{{"sm_active", time % 2000 == 0 ? 10.0 : 50.0}}};
      out.on_sample({0, time, time + (time % 2000 == 0 ? 250 : 750), values});
      if (time % 1'000'000 == 0) {
        flush();
      }
    }
  }));
  const auto overview = analysis::timeline_overview(traces, {0}, {}, {.blocks = 100, .bins = 50});
  ASSERT_EQ(overview.rows.begin()->second.size(), 1) << "nothing overlaps, so there is one lane";
  const std::vector<EventBlock>& blocks = overview.blocks[0];
  EXPECT_LE(blocks.size(), 100);
  EXPECT_GE(blocks.size(), 25);
  EXPECT_EQ(blocks[0].count, 1);
  EXPECT_EQ(blocks[0].label->text, "long");
  EXPECT_EQ(blocks[1].start, 3 * kSecond + 1000) << "the gap is kept";
  const EventBlock all = std::accumulate(blocks.begin() + 2, blocks.end(), blocks[1],
                                         [](EventBlock sum, const EventBlock& block) {
                                           sum.count += block.count;
                                           sum.covered_ns += block.covered_ns;
                                           return sum;
                                         });
  EXPECT_EQ(all.count, 10'000);
  EXPECT_EQ(all.covered_ns, 3'000'000);

  double measured = 0;
  double integral = 0;
  for (const analysis::CounterBin& bin : overview.bins[0]) {
    measured += bin.weight;
    integral += bin.weight * bin.mean;
  }
  EXPECT_LE(overview.bins.size(), 50);
  EXPECT_EQ(measured, 5'000'000);
  EXPECT_NEAR(integral / measured, 40, 1e-6) << "by time, and with the gaps unknown, not zero";
}

TEST_F(Overview, RangesNestAndStreamsBeyondTheLimitShareARow) {
  add_trace(encode([](Visitor& out, const Flush&) {
              out.on_range({10, 20, "inner", "", 1});
              out.on_range({10, 90, "outer", "", 1});
              for (std::uint64_t stream = 0; stream < 100; ++stream) {
                out.on_kernel({0, stream, 100 + stream, 300 + stream, &kShort});
              }
              out.on_kernel({0, 0, 0, 0, &kShort});
              out.on_kernel({0, 0, 900, 950, &kShort});
            }),
            5);
  EXPECT_EQ(analysis::origin_of(traces), 100);
  const auto overview = analysis::timeline_overview(traces, {5}, {.end = 800});
  EXPECT_EQ(overview.last_work, 399);
  EXPECT_EQ(overview.rows.size(), 64 + 1 + 1);
  const auto& depths = overview.rows.at({RowKind::kThread, 0, std::pair(0, 1)});
  EXPECT_EQ(overview.blocks[depths.at(0)][0].label->text, "outer");
  EXPECT_EQ(overview.blocks[depths.at(1)][0].label->text, "inner");
  const EventBlock& crowd = overview.blocks[overview.rows.at({RowKind::kStream, 5}).back()].at(0);
  EXPECT_EQ(crowd.count, 100 - 64 - 3);
  EXPECT_EQ(crowd.covered_ns, crowd.end - crowd.start) << "their union, not their sum";
}

TEST_F(Overview, TracesOfOneDeviceAreMergedInTimeOrder) {
  for (const Time offset : {10, 20, 30}) {
    add_trace(encode([&](Visitor& out, const Flush& flush) {
                for (const Time time : {100 + offset, 200 + offset}) {
                  out.on_um_migration(
                      {Processor::cpu(), Processor::gpu(0), time, time + 5, 0x1000, 4096});
                  flush();
                }
              }),
              offset == 20 ? 1 : 0);
  }
  const auto overview = analysis::timeline_overview(traces, {0, 1}, {});
  const auto& lanes = overview.rows.at({RowKind::kMigrations, 0});
  ASSERT_EQ(lanes.size(), 1);
  EXPECT_EQ(overview.blocks[lanes[0]].size(), 4);
  EXPECT_EQ(overview.blocks[overview.rows.at({RowKind::kMigrations, 1})[0]][0].label->text,
            "cpu → gpu1 (unknown)");
}

std::map<Processor, double> page_ns_by_holder(const analysis::OwnershipOverview& overview) {
  std::map<Processor, double> found;
  for (std::size_t band = 0; band < overview.bands.size(); ++band) {
    for (const analysis::Holding& holding : overview.holdings[band]) {
      for (std::size_t holder = 0; const double page_ns : holding.page_ns) {
        found[overview.processors.at(holder++)] += page_ns;
      }
    }
  }
  return found;
}

TEST_F(Overview, OwnershipAgreesWithAModelOfEachPageHoweverCoarseItIs) {
  constexpr std::uint64_t kLowest = 0x7f0000000000;
  constexpr std::uint64_t kPages = 600;
  std::map<Processor, double> expected;  // Pages times nanoseconds.
  add_trace(
      encode([&](Visitor& out, const Flush&) {
        std::mt19937 random(1);
        std::map<std::uint64_t, Processor> holders;
        for (Time time = 1000; time <= 2'000'000; time += 1000) {
          if (time % 500'000 == 1000) {
            out.on_um_allocation({time, kLowest, kPages * kPageBytes});
            holders.clear();
          } else if (time % 500'000 == 400'000) {
            out.on_um_free({time, kLowest});
            holders.clear();
          } else {
            const std::uint64_t first = random() % (kPages - 20);
            const std::uint64_t pages = 1 + random() % 20;
            const Processor to = random() % 2 == 0 ? Processor::cpu() : Processor::gpu(0);
            out.on_um_migration(
                {{}, to, time, time + 1000, kLowest + first * kPageBytes, pages * kPageBytes});
            for (std::uint64_t page = first; page < first + pages; ++page) {
              holders[page] = to;
            }
          }
          for (const auto& [page, holder] : holders) {
            expected[holder.is_gpu() ? Processor::gpu(3) : holder] += 1000;
          }
        }
      }),
      3);
  for (const analysis::OwnershipLimits limits :
       {analysis::OwnershipLimits{1000, 100'000}, {16, 200}}) {
    const auto overview = analysis::ownership_overview(traces, {}, limits);
    EXPECT_EQ(overview.pages_per_band, limits.bands == 16 ? 64 : 1);
    EXPECT_LE(overview.holdings.size(), limits.holdings);
    EXPECT_TRUE(page_ns_by_holder(overview) == expected);
  }
}

TEST_F(Overview, AMigrationOfTheWholeAddressSpaceNeedsNoMoreBands) {
  add_trace(encode([](Visitor& out, const Flush&) {
    out.on_um_migration({Processor::cpu(), Processor::gpu(0), 10, 20, 0x1000, ~std::uint64_t{0}});
    out.on_um_migration({Processor::cpu(), Processor::gpu(0), 10, 20, 0, 4096});
  }));
  EXPECT_EQ(analysis::ownership_overview(traces, {}).bands.size(), 256);
}

}  // namespace
}  // namespace utilyze::test

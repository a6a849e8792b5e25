// What a new dimension takes: one row, and its key.
#include <gmock/gmock.h>

#include <random>

#include "render/format/csv.h"
#include "render/report/tables.h"

namespace utilyze {
namespace {

void initial_key(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  keys.push_back({.name = std::string_view(work.kernels[entry.kernel].mangled_name).substr(0, 1)});
}

constexpr Dimension kInitial{"initial", Dimension::Naming::kName, initial_key};

CounterSums sm_active(const Profile& profile, Value value, double ns) {
  Counters counters;
  counters.set(metric::kSmActive, value);
  return {counters, profile.metrics, ns};
}

TEST(Dimensions, ANewOneGetsATableFromItsKeyAlone) {
  Profile profile;
  profile.metrics = MetricTable().keys();
  for (const auto& [name, ns, pct] :
       {std::tuple("add", 100U, 20.0), {"adam", 300U, 60.0}, {"gemm", 500U, 90.0}}) {
    profile.work.at(profile.work.kernel_named(name), Entry::kNone, 0)
        .add({.kernel_count = 1,
              .kernel_ns = ns,
              .counter_sums = sm_active(profile, {pct, Source::kExact}, ns)});
  }
  Report report = tables_of(profile);
  report.groups[kInitial.name] = group_rows(report, kInitial);
  const render::Table table =
      render::table_of(kInitial).list(report, {}, render::Output::kCsv).table;
  EXPECT_THAT(render::csv_heading(table, {}), testing::StartsWith("name,gpu_ns,"));
  EXPECT_THAT(render::csv_rows(table, {}),
              testing::MatchesRegex(
                  "\"g\",500,0,0,0,1,,90.000,[^\n]*\n\"a\",400,0,0,0,2,,50.000,[^\n]*\n"));
}

TEST(Dimensions, TheMeanOfACounterDoesNotDependOnHowItsPartsAreGrouped) {
  Profile profile;
  profile.metrics = MetricTable().keys();
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    CounterSums in_turn;
    std::array<CounterSums, 3> groups;
    for (int part = 0; part < 12; ++part) {
      const auto source = random() % 12 == 0 ? Source::kBound : Source::kSampled;
      const CounterSums sums = sm_active(profile, {static_cast<double>(random() % 90), source, 3},
                                         static_cast<double>(1 + random() % 1000));
      in_turn.add(sums);
      groups.at(random() % groups.size()).add(sums);
    }
    CounterSums by_group;
    for (const CounterSums& group : groups) {
      by_group.add(group);
    }
    const Value one = *in_turn.read()[metric::kSmActive];
    const Value other = *by_group.read()[metric::kSmActive];
    EXPECT_EQ(one.source, other.source);
    EXPECT_NEAR(one.pct, other.pct, 1e-9);
    EXPECT_NEAR(one.error.value_or(0), other.error.value_or(0), 1e-9);
  }
}

}  // namespace
}  // namespace utilyze

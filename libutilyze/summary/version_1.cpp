// Version 1 stored a report's tables, each summed by itself. A member is its number, its length
// and its bytes, and a list is keys and values in turn. An empty value has no bytes, and a number
// that may be unknown is stored as one more.
#include "summary/version_1.h"

#include <bit>

#include "trace/bytes.h"
#include "trace/vocabulary.h"

namespace utilyze::summary {
namespace {

class Field {
 public:
  Field(std::string_view bytes, MemoryBudget& memory) : bytes_(bytes), memory_(&memory) {}

  Field operator[](std::uint64_t wanted) const {
    for (trace::ByteCursor in(bytes_); !in.at_end();) {
      const std::uint64_t number = in.varint();
      if (const Field member = next(in); number == wanted) {
        return member;
      }
    }
    return {{}, *memory_};
  }

  /// Calls `action(key, value)`.
  template <class Action>
  void for_each(const Action& action, std::size_t bytes_of_a_row = sizeof(DeviceRow)) const {
    for (trace::ByteCursor in(bytes_); !in.at_end();) {
      memory_->take(bytes_of_a_row);
      const Field key = next(in);
      action(key, next(in));
    }
  }

  template <class T>
  void read(T& value) const {
    trace::ByteCursor in(bytes_);  // NOLINT(misc-const-correctness): only numbers read it.
    if constexpr (std::is_same_v<T, std::string>) {
      memory_->take(bytes_.size());
      value = bytes_;
    } else if constexpr (std::is_integral_v<T>) {
      value = bytes_.empty() ? T{} : static_cast<T>(in.varint());
    } else if constexpr (std::is_same_v<T, double>) {
      value = bytes_.empty()
                  ? 0
                  : std::max(plausible(std::bit_cast<float>(in.fixed<std::uint32_t>())), 0.0);
    } else if constexpr (Keyed<T>) {
      for_each([&](Field key, Field item) { item.read(value[key.as<typename T::key_type>()]); },
               sizeof(typename T::value_type));
    } else if constexpr (requires { fields(value); }) {
      for_each_field(value, [&](std::uint32_t number, auto& member) {
        if (const Field stored = (*this)[number]; !stored.bytes_.empty()) {
          stored.read(member);
        }
      });
    }
    if (in.failed()) {
      throw Malformed();
    }
  }
  template <class T>
  [[nodiscard]] T as() const {
    T value{};
    read(value);
    return value;
  }
  template <class T>
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> all;
    for_each([&](Field /*key*/, Field item) { all.push_back(item.as<T>()); }, sizeof(T));
    return all;
  }
  [[nodiscard]] std::string text() const { return as<std::string>(); }
  [[nodiscard]] std::uint64_t number() const { return as<std::uint64_t>(); }
  [[nodiscard]] std::optional<double> mean() const { return as<Mean>().value(); }
  [[nodiscard]] std::optional<std::uint32_t> minus_one() const {
    return number() > 0 ? std::optional(static_cast<std::uint32_t>(number() - 1)) : std::nullopt;
  }
  [[nodiscard]] Histogram histogram() const { return as<Histogram>().or_just(0, 0); }

 private:
  Field next(trace::ByteCursor& in) const {
    const std::string_view bytes = in.bytes(in.varint());
    return in.failed() ? throw Malformed() : Field(bytes, *memory_);
  }

  std::string_view bytes_;
  MemoryBudget* memory_;
};

SourceMix sources_of(Field by_name, double all_ns) {
  SourceMix mix;
  by_name.for_each([&](Field name, Field ns) {
    mix.add(enum_named<Source>(name.text()).value_or(Source::kBound),
            static_cast<double>(ns.number()));
    all_ns -= static_cast<double>(ns.number());
  });
  mix.add(Source::kBound, std::max(all_ns, 0.0));
  return mix;
}

/// The time of a row, and by key: the measured mean, its error, its sampled time, and the bound.
CounterSums counters_of(Field set, const Profile& profile) {
  const double ns = std::max(set[1].as<double>(), 1.0);
  std::vector<CounterSums::Metric> metrics(profile.metrics.size());
  set[2].for_each([&](Field key, Field sums) {
    const auto known = std::ranges::find(profile.metrics, key.text());
    const auto measured = sums[1].as<Mean>();
    const auto bound = sums[4].as<Mean>();
    const auto error = sums[2].as<double>();
    const double exact = sums[3].as<double>() == 0 ? 1 : 0;
    const double bounded = is_bounded(key.text()) ? 1 : 0;
    const auto part = [ns](double weight) { return std::min(weight / ns, 1.0); };
    const auto pct = [ns](double sum) { return std::min(sum / ns, 100.0); };
    if (known != profile.metrics.end()) {
      metrics[known - profile.metrics.begin()] = {exact * part(measured.weight),
                                                  exact * pct(measured.sum),
                                                  part(measured.weight),
                                                  pct(measured.sum),
                                                  pct(error),
                                                  bounded * part(measured.weight + bound.weight),
                                                  bounded * pct(measured.sum + error + bound.sum)};
    }
  });
  return {std::move(metrics), ns};
}

void read_timing(Field sums, Timing& timing, Trimmed& trimmed) {
  const Histogram medians = sums[5].histogram();
  timing = {sums[1].number(), sums[2].number(),      sums[3].number() - 1,
            sums[4].number(), medians.quantile(0.5), medians};
  trimmed = {static_cast<double>(sums[6].number()), sums[7].as<double>()};
}

void read_limits(Field by_name, Measures& measures) {
  by_name.for_each([&](Field name, Field ns) {
    measures.add_limit(enum_named<Bottleneck>(name.text()), ns.number());
  });
}

Measures read_launches(Field sums, const Profile& profile, Launches& launches) {
  read_timing(sums[1], launches.timing, launches.trimmed);
  read_timing(sums[2], launches.charged, launches.charged_trimmed);
  sums[3][3].read(launches.means);
  sums[4].read(launches.measured_launches);
  Measures measures{.recorded_ns = launches.timing.total_ns,
                    .inseparable_ns = sums[5].number(),
                    .pooled_ns = sums[6].number(),
                    .savings = sums[8].as<PotentialSavings>(),
                    .counter_sums = counters_of(sums[3], profile)};
  read_limits(sums[7], measures);
  return measures;
}

void read_stalls(Field sums, const std::string& name, Profile& profile) {
  StallCounts counts{sums[1].as<SamplesByReason>()};
  sums[2].for_each(
      [&](Field /*key*/, Field line) { line[2].read(counts.by_line[line[1].as<SourceLine>()]); });
  if (!counts.by_reason.empty()) {
    profile.stalls[name].add(counts);
  }
}

/// Each table becomes entries that have only that table's key. The time that a kernel has at a line
/// moves from both of their entries into one that has both keys.
void read_kernel(const std::string& name, Field sums, Profile& profile) {
  Breakdown& work = profile.work;
  const std::uint32_t kernel = work.kernel_named(name);
  Measures rest = read_launches(sums[1], profile, work.kernels[kernel]);
  rest.kernel_count = work.kernels[kernel].timing.count;
  rest.kernel_ns = work.kernels[kernel].charged.total_ns;
  sums[4].read(work.kernels[kernel].first_start);
  read_stalls(sums[5], name, profile);
  sums[2].for_each([&](Field /*key*/, Field stored) {
    LaunchShape launch{stored[2].as<Dim3>(), stored[3].as<Dim3>(), stored[5].minus_one(),
                       stored[4].minus_one()};
    if (const auto limiter = enum_named<OccupancyLimiter>(stored[7].text())) {
      launch.occupancy = {stored[6].as<std::uint32_t>(), *limiter,
                          std::min(stored[8].as<double>(), 100.0)};
    }
    const std::uint32_t shape = work.shape_of(kernel, launch);
    work.at(Entry::kNone, shape, 0).add(read_launches(stored[1], profile, work.shapes[shape]));
  });
  for (const LineShare& share : sums[3].values<LineShare>()) {
    const ContextId context = work.contexts.of_stack(work.contexts.stacks.of_line(share.at));
    Measures& line = work.at(Entry::kNone, Entry::kNone, context);
    const std::uint64_t ns = std::min({share.amount, line.kernel_ns, rest.kernel_ns});
    line.kernel_ns -= ns;
    rest.kernel_ns -= ns;
    work.at(kernel, Entry::kNone, context).add({.kernel_ns = ns});
  }
  work.at(kernel, Entry::kNone, 0).add(rest);
}

void read_line(Field sums, Profile& profile) {
  const Field row = sums[1];
  Measures measures{.kernel_count = row[2].number(),
                    .kernel_ns = row[3].number(),
                    .transfer_ns = row[4].number(),
                    .loading_ns = row[5].number(),
                    .backward_ns = row[6].number(),
                    .idle_ns = row[7].number(),
                    .startup_idle_ns = row[8].number(),
                    .savings = row[9].as<PotentialSavings>(),
                    .counter_sums = counters_of(sums[2], profile)};
  read_limits(sums[3], measures);
  Contexts& contexts = profile.work.contexts;
  profile.work
      .at(Entry::kNone, Entry::kNone,
          contexts.of_stack(contexts.stacks.of_line(row[1].as<SourceLine>())))
      .add(measures);
}

LoopRow loop_of(Field sums, const DeviceRow& device) {
  LoopRow loop{.device = device.id,
               .kind = enum_named<LoopKind>(sums[1].text()).value_or(LoopKind::kStep),
               .source = enum_named<StepSource>(sums[2].text()).value_or(StepSource::kKernels),
               .marker = sums[3].text(),
               .count = sums[5].number(),
               .warm_up_count = sums[6].number(),
               .timed_count = sums[7].number(),
               .work_pct = std::min(share(sums[9].number(), device.time.kernels_ns), 100.0),
               .time = sums[14].as<StepSplit>(),
               .sm_active_pct = sums[15].mean(),
               .flops_pct = sums[16].mean(),
               .energy_j = sums[17].mean(),
               .start = device.work_times.recorded.start,
               .main_ns = sums[4].number(),
               .lengths = sums[10].histogram(),
               .gpu_medians = sums[11].histogram(),
               .kernel_medians = sums[12].histogram(),
               .prefill_medians = sums[13].histogram()};
  loop.median_ns = loop.lengths.quantile(0.5);
  loop.p95_ns = loop.lengths.quantile(0.95);
  loop.max_ns = std::max(sums[8].number(), loop.p95_ns);
  loop.spread_ns = loop.lengths.spread();
  loop.gpu_ns = loop.gpu_medians.quantile(0.5);
  loop.kernel_count = loop.kernel_medians.quantile(0.5);
  if (!loop.prefill_medians.bins.empty()) {
    loop.prefill_ns = loop.prefill_medians.quantile(0.5);
  }
  for_each_field(loop.time,
                 [&](std::uint32_t /*number*/, std::uint64_t& ns) { ns /= loop.timed_count; });
  return loop;
}

void read_loops(Field all, const DeviceRow& device, Profile& profile) {
  std::vector<LoopRow> loops;
  all.for_each([&](Field /*key*/, Field sums) {
    if (sums[7].number() > 0) {
      loops.push_back(loop_of(sums, device));
    }
  });
  keep_largest(loops, [](const LoopRow& loop) { return std::pair(loop.main_ns, loop.work_pct); });
  for (const LoopRow& loop : loops) {
    profile.loops.emplace_back(loop).is_main = &loop == loops.data();
  }
}

DeviceRow device_of(Field sums, const Profile& profile) {
  auto row = sums[1].as<DeviceRow>();
  row.counter_sums = counters_of(sums[2], profile);
  sums[2][3].read(row.means);
  if (const auto sampled = sums[3].as<Mean>(); sampled.weight > 0) {
    row.sampled_pct = std::min(share(sampled.sum, row.busy_ns) / 100, 100.0);
  }
  row.sm_count = sums[4].minus_one();
  const auto kernels_ns = static_cast<double>(row.time.kernels_ns);
  if (const auto at_work = sums[5].as<Mean>(); at_work.weight > 0) {
    row.time.sms_at_work_ns = whole(at_work.sum / 100 + std::max(kernels_ns - at_work.weight, 0.0));
    row.time.source = sources_of(sums[6], kernels_ns);
  }
  if (!sums[8].values<std::uint64_t>().empty()) {
    row.ceiling = {sums[7].number(), sources_of(sums[8], static_cast<double>(sums[7].number()))};
  }
  if (const Field clocks = sums[9]; clocks[1].mean() || clocks[3].mean()) {
    row.clocks = {clocks[1].mean(), clocks[2].mean(), clocks[3].mean(),
                  clocks[4].mean(), clocks[5].mean(), {}};
    clocks[6].for_each([&](Field reason, Field /*holds*/) {
      row.clocks->throttle_reasons.push_back(reason.text());
    });
  }
  add_shares(row.gaps.long_lines, sums[10].values<LineShare>());
  add_shares(row.gaps.short_lines, sums[11].values<LineShare>());
  row.gaps.longest_steady_ns = row.gaps.longest_ns;
  sums[13].read(row.work_times.has_edge_pause);
  return row;
}

using DeviceIds = std::map<std::string, DeviceId>;

/// Several GPUs may have had one number.
DeviceIds read_devices(Field all, Profile& profile) {
  std::multimap<std::tuple<std::uint64_t, std::string, DeviceId>, std::pair<std::string, Field>>
      by_rank;
  all.for_each([&](Field key, Field sums) {
    by_rank.emplace(std::tuple(sums[14].number(), sums[1][4].text(), sums[1][1].as<DeviceId>()),
                    std::pair(key.text(), sums));
  });
  DeviceIds ids;
  DeviceNumbers numbers;
  for (const auto& [order, stored] : by_rank) {
    DeviceRow& device = profile.devices.emplace_back(device_of(stored.second, profile));
    ids[stored.first] = device.id = numbers.take(device.id);
    read_loops(stored.second[12], device, profile);
    profile.first_work = earliest(profile.first_work, device.work_times.recorded.start);
  }
  profile.amd_only =
      !ids.empty() && std::ranges::all_of(profile.devices, is_amd_gpu, &DeviceRow::name);
  return ids;
}

ProcessRow process_of(Field sums, const DeviceIds& ids) {
  auto row = sums[1].as<ProcessRow>();
  row.rank = sums[2].minus_one();
  row.has_pid = !sums[3].as<bool>();
  sums[4].read(row.is_incomplete);
  sums[5].for_each([&](Field device, Field time) {
    if (const auto id = ids.find(device.text()); id != ids.end()) {
      row.gpus.emplace_back(time.as<ProcessTime>()).device = id->second;
    }
  });
  std::ranges::sort(row.gpus, {}, &ProcessTime::device);
  return row;
}

void read_small_tables(Field job, const DeviceIds& ids, Profile& profile) {
  job[2].for_each(
      [&](Field /*key*/, Field sums) { profile.processes.push_back(process_of(sums, ids)); });
  const auto unless = [](Field is_unknown, Field amount) {
    return is_unknown.as<bool>() ? std::nullopt : std::optional(amount.number());
  };
  job[8].for_each([&](Field kind, Field sums) {
    TransferRow& row = profile.transfers.emplace_back(sums[1].as<TransferRow>());
    row.kind = kind.text();
    row.copy_kind = enum_named<CopyKind>(row.kind);
    row.bytes = unless(sums[3], sums[2]);
  });
  job[9].for_each([&](Field kind, Field sums) {
    profile.losses.push_back({kind.text(), unless(sums[2], sums[1])});
  });
  job[10].for_each([&](Field /*key*/, Field sums) {
    const auto id = ids.find(sums[2].text());
    // The report says how much of the whole job was sampled.
    if (const auto row = sums[1].as<NoticeRow>(); row.code != "sample_gaps") {
      profile.notices.emplace_back(row).device =
          id == ids.end() ? std::nullopt : std::optional(id->second);
    }
  });
  job[11].for_each([&](Field id, Field sums) {
    const Field words = sums[2];
    profile.stored_findings.push_back(
        {id.text(), words[2].text(), sums[1].number(), 0, enum_named<Source>(words[3].text()),
         words[4].values<std::string>(), words[5].text(), words[6].values<SourceLine>()});
  });
}

}  // namespace

Profile from_version_1(std::string_view bytes, MemoryBudget& memory) {
  const Field job(bytes, memory);
  Profile profile;
  MetricTable metrics;
  job[13].for_each([&](Field key, Field /*is_recorded*/) { metrics.number_of(key.text()); });
  profile.metrics = metrics.keys();
  read_small_tables(job, read_devices(job[3], profile), profile);
  job[5].for_each([&](Field /*key*/, Field sums) { read_line(sums, profile); });
  job[4].for_each([&](Field name, Field sums) { read_kernel(name.text(), sums, profile); });
  job[12].for_each([&](Field name, Field sums) { read_stalls(sums, name.text(), profile); });
  job[14].read(profile.course);
  profile.find_missing_ranks(job[15].as<std::uint32_t>());
  profile.is_in_parts = job[1].number() > 1;
  profile.complete = !job[16].as<bool>();
  job[17].read(profile.has_stacks);
  job[18].read(profile.has_stalls);
  profile.copies_recorded = !job[19].as<bool>();
  UnifiedMemory& unified = profile.unified_memory;
  unified.recorded = unified.faults_recorded = unified.is_whole = false;
  return profile;
}

}  // namespace utilyze::summary

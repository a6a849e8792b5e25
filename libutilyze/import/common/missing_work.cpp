#include "import/common/missing_work.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "trace/vocabulary.h"

namespace utilyze::import {

namespace {

/// A recording ends for the host and for the GPU at about the same time.
constexpr double kMaxLateNs = 1e6;

}  // namespace

void MissingWork::add_call(std::string_view function, std::uint64_t correlation,
                           std::int64_t time) {
  const auto has = [&](std::string_view part) {
    return function.find(part) != std::string_view::npos;
  };
  if (has("BeginCapture") || has("EndCapture")) {
    calls_.push_back({time, 0, has("Begin") ? Kind::kCaptureBegins : Kind::kCaptureEnds});
  } else if (has("Launch") && launches_work(function) && correlation != 0) {
    calls_.push_back({time, correlation});
  }
}

// A launch during a capture only adds a node to a graph. The recording may begin within one.
void MissingWork::drop_captured() {
  std::ranges::sort(calls_, {}, [](const Call& call) { return std::tuple(call.time, call.kind); });
  std::vector<Call> kept;
  bool has_seen_one = false;
  int captures = 0;
  for (const Call& call : calls_) {
    const bool has_work =
        std::ranges::binary_search(work_, call.correlation, {}, &Work::correlation);
    if (call.kind == Kind::kLaunch && (captures == 0 || has_work)) {
      kept.push_back(call);
    } else if (call.kind != Kind::kLaunch) {
      if (!std::exchange(has_seen_one, true) && call.kind == Kind::kCaptureEnds) {
        std::erase_if(kept, [&](const Call& early) {
          return !std::ranges::binary_search(work_, early.correlation, {}, &Work::correlation);
        });
      }
      captures = std::max(captures + (call.kind == Kind::kCaptureBegins ? 1 : -1), 0);
    }
  }
  calls_ = std::move(kept);
}

MissingWork::Found MissingWork::find() {
  std::ranges::sort(work_, {},
                    [](const Work& work) { return std::pair(work.correlation, work.times.start); });
  drop_captured();
  std::int64_t last_end = std::numeric_limits<std::int64_t>::min();
  for (const Work& work : work_) {
    last_end = std::max(last_end, work.times.end);
  }
  // The last launches may have been queued when the recording ended.
  const bool ends_with_the_work = calls_.empty() || static_cast<double>(calls_.back().time) <=
                                                        static_cast<double>(last_end) + kMaxLateNs;
  const auto has_work = [&](const Call& call) {
    return std::ranges::binary_search(work_, call.correlation, {}, &Work::correlation);
  };
  if (!calls_.empty() && std::ranges::none_of(work_, &Work::is_kernel) &&
      std::ranges::none_of(calls_, has_work)) {
    const Period all{calls_.front().time, std::max(calls_.back().time, last_end)};
    return {calls_.size(), {all}};
  }
  Found found;
  std::optional<std::int64_t> first_start;
  // By process: that of the work that it launched later.
  std::map<std::uint32_t, std::optional<std::int64_t>> next_starts;
  for (const Call& call : calls_ | std::views::reverse) {
    const auto own = std::ranges::equal_range(work_, call.correlation, {}, &Work::correlation);
    std::optional<std::int64_t>& next_start = next_starts[pid_of_correlation(call.correlation)];
    for (Work& work : own) {
      work.has_call = true;
    }
    if (!own.empty()) {
      first_start = next_start = own.front().times.start;
    } else if (next_start || !ends_with_the_work) {
      ++found.launches;
      if (next_start > call.time) {
        found.periods.push_back({call.time, *next_start});
      }
    }
  }
  // Some profilers do not give a graph's kernels the number of its launch.
  const auto unclaimed =
      static_cast<std::uint64_t>(std::ranges::count_if(work_, [&](const Work& work) {
        return work.is_kernel && !work.has_call && work.times.start > first_start;
      }));
  return work_.empty() || unclaimed >= found.launches ? Found{} : found;
}

}  // namespace utilyze::import

#include "analysis/overview/second_pass.h"

#include "analysis/common/side_by_side.h"
#include "analysis/stream/first_times.h"

namespace utilyze::analysis {

void SecondPass::read(const AnalysedTraces& traces) {
  device_ids_ = traces.device_ids;
  device_ids_.resize(traces.readers.size());
  std::vector<std::vector<DeviceId>> ties;
  for (const auto& ids : device_ids_) {
    ties.emplace_back();
    for (const auto& [local, id] : ids) {
      numbers_.reserve(id);
      ties.back().push_back(id);
    }
  }
  for (const auto& [first, group] : groups_of(ties)) {
    for (const std::size_t index : group) {
      traces.readers[index]->rewind();
    }
    read_side_by_side(traces.readers, group, [&](Time horizon, std::size_t index) {
      const bool goes_on = advance(traces.on_common_clock(index, horizon));
      trace_ = index;
      return goes_on ? this : nullptr;
    });
  }
}

DeviceId SecondPass::in_report(DeviceId local) {
  const auto [entry, is_new] = device_ids_[trace_].try_emplace(local, local);
  if (is_new) {
    entry->second = numbers_.take(local);
  }
  return entry->second;
}

Time origin_of(const AnalysedTraces& traces) {
  FirstTimes first;
  for (std::size_t trace = 0; trace < traces.readers.size(); ++trace) {
    const FirstTimes own = first_times_of(*traces.readers[trace]);
    first = {std::min(first.work, traces.on_common_clock(trace, own.work)),
             std::min(first.other, own.other)};
  }
  const Time origin = first.work != kEndOfTime ? first.work : first.other;
  return origin != kEndOfTime ? origin : 1;
}

}  // namespace utilyze::analysis

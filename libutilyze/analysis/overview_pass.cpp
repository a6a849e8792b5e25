#include "analysis/overview_pass.h"

#include <queue>
#include <utility>

namespace utilyze::analysis {
namespace {

class OriginPass : public SecondPass {
 public:
  void on_kernel(const Kernel& record) override { lower(work, record); }
  void on_copy(const Copy& record) override { lower(work, record); }
  void on_memset(const Memset& record) override { lower(work, record); }
  void on_um_migration(const UmMigration& record) override { lower(other, record); }
  void on_range(const Range& record) override { lower(other, record); }

  std::optional<Time> work;
  std::optional<Time> other;

 protected:
  bool advance(Time horizon) override { return !work || horizon < *work; }

 private:
  template <class Record>
  static void lower(std::optional<Time>& earliest, const Record& record) {
    if (has_times(record.start, record.end)) {
      earliest = std::min(earliest.value_or(kEndOfTime), record.start);
    }
  }
};

/// The traces' positions, in groups that have no device in common.
std::vector<std::vector<std::size_t>> groups_of(
    const std::vector<std::map<DeviceId, DeviceId>>& device_ids) {
  std::vector<std::vector<std::size_t>> groups(device_ids.size());
  std::vector<std::size_t> group_of(device_ids.size());
  std::map<DeviceId, std::size_t> first_users;
  for (std::size_t index = 0; index < device_ids.size(); ++index) {
    groups[index] = {index};
    group_of[index] = index;
    for (const auto& [local, id] : device_ids[index]) {
      const std::size_t other = group_of[first_users.try_emplace(id, index).first->second];
      if (other != group_of[index]) {
        for (const std::size_t member : std::exchange(groups[group_of[index]], {})) {
          groups[other].push_back(member);
          group_of[member] = other;
        }
      }
    }
  }
  return groups;
}

}  // namespace

void SecondPass::read(const AnalysedTraces& traces) {
  device_ids_ = traces.device_ids;
  device_ids_.resize(traces.readers.size());
  for (const auto& ids : device_ids_) {
    for (const auto& [local, id] : ids) {
      taken_.insert(id);
    }
  }
  for (const std::vector<std::size_t>& group : groups_of(device_ids_)) {
    using Next = std::pair<Time, std::size_t>;
    std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
    for (const std::size_t index : group) {
      traces.readers[index]->rewind();
      queue.emplace(traces.readers[index]->horizon(), index);
    }
    while (!queue.empty() && advance(queue.top().first)) {
      trace_ = queue.top().second;
      queue.pop();
      if (TraceReader& reader = *traces.readers[trace_]; reader.read_next(*this)) {
        queue.emplace(reader.horizon(), trace_);
      }
    }
  }
}

DeviceId SecondPass::in_report(DeviceId local) {
  const auto [entry, is_new] = device_ids_[trace_].try_emplace(local, local);
  while (is_new && !taken_.insert(entry->second).second) {
    ++entry->second;
  }
  return entry->second;
}

Time origin_of(const AnalysedTraces& traces) {
  OriginPass pass;
  pass.read(traces);
  return pass.work.value_or(pass.other.value_or(1));
}

}  // namespace utilyze::analysis

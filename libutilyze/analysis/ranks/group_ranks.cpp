#include "analysis/ranks/group_ranks.h"

#include <set>
#include <utility>

namespace utilyze::analysis {
namespace {

/// By then a job has used all of its groups.
constexpr std::uint64_t kEnoughCalls = 10'000;

struct LargestGroup : Visitor {
  void on_process(const Process& record) override {
    is_numbered = record.rank || std::exchange(has_process, true);
  }
  void on_collective(const Collective& record) override { add(record); }
  void on_last_call(const LastCall& record) override { add(record); }

  void add(const CollectiveCall& call) {
    ++calls;
    if (call.group_rank && call.group_size > size) {
      size = call.group_size.value_or(0);
      name = call.group;
      ranks.clear();
    }
    if (call.group_rank && call.group == name) {
      ranks.insert(*call.group_rank);
    }
  }

  bool has_process = false;
  bool is_numbered = false;
  std::uint64_t calls = 0;
  std::uint32_t size = 1;
  std::string name;
  std::set<std::uint32_t> ranks;
};

}  // namespace

std::optional<std::uint32_t> rank_in_largest_group(TraceReader& reader) {
  LargestGroup group;
  while (!group.is_numbered && group.calls < kEnoughCalls &&
         reader.remaining("collective") + reader.remaining("last_call") > 0 &&
         reader.read_next(group)) {
  }
  reader.rewind();
  return !group.is_numbered && group.size > 1 && group.ranks.size() == 1
             ? std::optional(*group.ranks.begin())
             : std::nullopt;
}

}  // namespace utilyze::analysis

#include "capture/nccl/collective_collector.h"

#include <unistd.h>

#include <algorithm>

#include "trace/communication.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// Records take half a second to come, and a host launches fewer collectives than this in one.
constexpr std::size_t kMaxKernels = 1U << 16U;
/// An all-to-all has two for each rank.
constexpr std::size_t kMaxCallsOfAKernel = 1U << 15U;

std::atomic<CollectiveCollector*> g_collectives = nullptr;

struct LatestLaunch {
  std::uint32_t correlation = 0;
  bool is_nccls = false;
  bool is_under_way = false;
  bool has_captured_calls = false;
  std::uint64_t node = 0;
};
thread_local LatestLaunch t_launch;

bool is_nccls(std::string_view kernel) {
  constexpr std::size_t kMaxMangling = 16;
  return kernel.substr(0, kMaxMangling).find("nccl") != std::string_view::npos;
}

/// NCCL reports an all-to-all as messages, and only there does a rank exchange some with itself.
void fold_all_to_all(std::vector<GroupCall>& calls) {
  const auto find = [&](CollectiveOperation operation, bool with_itself) {
    return std::ranges::find_if(calls, [&](const GroupCall& one) {
      return one.call.operation == operation &&
             (one.call.peer == one.call.group_rank) == with_itself;
    });
  };
  const auto own = find(CollectiveOperation::kSend, true);
  if (own == calls.end() || find(CollectiveOperation::kSend, false) == calls.end() ||
      find(CollectiveOperation::kReceive, false) == calls.end()) {
    return;
  }
  std::map<CollectiveOperation, std::uint64_t> bytes;
  for (const auto& [hash, call] : calls) {
    bytes[call.operation] += call.bytes.value_or(0);
  }
  GroupCall all = *own;
  all.call.operation = CollectiveOperation::kAllToAll;
  all.call.peer.reset();
  if (all.call.bytes) {
    all.call.bytes =
        std::max(bytes[CollectiveOperation::kSend], bytes[CollectiveOperation::kReceive]);
  }
  std::erase_if(calls, [](const GroupCall& one) { return is_message(one.call.operation); });
  calls.push_back(all);
}

}  // namespace

std::vector<GroupCall>& CollectiveCollector::entry_of(Calls& calls, std::uint64_t key) {
  if (calls.size() >= kMaxKernels && !calls.contains(key)) {
    calls.erase(calls.begin());
  }
  std::vector<GroupCall>& entry = calls[key];
  entry.resize(std::min(entry.size(), kMaxCallsOfAKernel));
  return entry;
}

void CollectiveCollector::watch() {
  if (const Status watching = hooks_.enable(*this, {.graphs = true}); !watching.ok()) {
    recorder_.failure(source::kCollectives, "Collectives are matched only by their order",
                      watching);
  }
  is_watching_ = true;
}

Status CollectiveCollector::start() {
  g_collectives = this;
  // A burst watches launches anyway.
  if (settings_.is_on_demand() || Groups::instance().latest() != 0) {
    watch();
  }
  return {};
}

void CollectiveCollector::rest() {
  if (is_watching_.exchange(false)) {
    static_cast<void>(hooks_.disable(*this));
  }
  const std::scoped_lock lock(mutex_);
  by_launch_.clear();
}

void CollectiveCollector::group_added() {
  if (CollectiveCollector* self = g_collectives;
      self != nullptr && !self->is_watching_ && !self->settings_.is_on_demand()) {
    self->watch();
  }
}

void CollectiveCollector::captured(const GroupCall& call) {
  if (CollectiveCollector* self = g_collectives; self != nullptr && self->is_watching_) {
    const std::scoped_lock lock(self->mutex_);
    entry_of(self->by_thread_, gettid()).push_back(call);
  }
}

void CollectiveCollector::launched(const GroupCall& call) {
  CollectiveCollector* self = g_collectives;
  if (self == nullptr || !self->is_watching_ || !t_launch.is_nccls) {
    return;
  }
  const bool is_recorded = self->window_.is_open();
  const std::scoped_lock lock(self->mutex_);
  if (t_launch.node == 0 && is_recorded) {
    entry_of(self->by_launch_, t_launch.correlation).push_back(call);
  } else if (t_launch.node != 0 &&
             (is_message(call.call.operation) || !t_launch.has_captured_calls)) {
    entry_of(self->by_node_, t_launch.node).emplace_back(call).call.sequence.reset();
  }
}

void CollectiveCollector::launch_starting(const nvidia::Launch& launch) {
  t_launch = {launch.correlation, is_nccls(launch.shape.name), true};
}

void CollectiveCollector::launch_returned(bool /*succeeded*/) { t_launch.is_under_way = false; }

void CollectiveCollector::graph_node_added(std::uint64_t node, std::uint64_t original) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_node_.find(original); known != by_node_.end()) {
    std::vector<GroupCall> calls = known->second;
    entry_of(by_node_, node) = std::move(calls);
  } else if (original == 0 && t_launch.is_under_way && t_launch.is_nccls) {
    t_launch.node = node;
    // One thread may drive several GPUs, each with a kernel of its own.
    std::vector<GroupCall>& waiting = entry_of(by_thread_, gettid());
    const auto others = std::ranges::stable_partition(
        waiting, [first = waiting.empty() ? GroupCall{} : waiting.front()](const GroupCall& one) {
          return one.hash == first.hash && one.call.group_rank == first.call.group_rank;
        });
    t_launch.has_captured_calls = !waiting.empty();
    entry_of(by_node_, node).assign(waiting.begin(), others.begin());
    waiting.erase(waiting.begin(), others.begin());
  }
}

std::vector<GroupCall> CollectiveCollector::take(const Kernel& kernel, std::uint64_t node) {
  std::vector<GroupCall> calls;
  if (is_watching_ && is_nccls(kernel.shape->name)) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = by_node_.find(node); known != by_node_.end()) {
      calls = known->second;
    } else if (const auto launch = by_launch_.extract(kernel.correlation)) {
      calls = std::move(launch.mapped());
    }
  }
  fold_all_to_all(calls);
  return calls;
}

}  // namespace utilyze::capture

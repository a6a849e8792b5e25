// Ties NCCL's reports of its collectives to the kernels that carry them out.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "capture/core/record_source.h"
#include "capture/nccl/groups.h"

namespace utilyze::capture {

/// NCCL reports a collective on the launching thread, just after its kernel's launch. Launches are
/// watched only once the process has a communicator. There is one per process.
class CollectiveCollector final : public RecordSource, public nvidia::LaunchListener {
 public:
  using RecordSource::RecordSource;

  // For the plugin. They do nothing unless a collector has started.
  static void group_added();
  static void launched(const GroupCall& call);
  /// Comes before the launch. If a graph's collective uses the network, nothing comes after it.
  static void captured(const GroupCall& call);

  Status start() override;
  void rest() override;

  void launch_starting(const nvidia::Launch& launch) override;
  void launch_returned(bool succeeded) override;
  void graph_node_added(std::uint64_t node, std::uint64_t original) override;

  /// What a kernel whose record has come does. `node` is 0 outside graphs.
  std::vector<GroupCall> take(const Kernel& kernel, std::uint64_t node);

 private:
  using Calls = std::map<std::uint64_t, std::vector<GroupCall>>;

  void watch();
  static std::vector<GroupCall>& entry_of(Calls& calls, std::uint64_t key);

  std::atomic<bool> is_watching_ = false;
  std::mutex mutex_;  // Innermost.
  Calls by_launch_;
  Calls by_node_;
  Calls by_thread_;  // Those that were captured, and have no node yet.
};

}  // namespace utilyze::capture

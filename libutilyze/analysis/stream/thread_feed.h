// One trace's threads, by the ids that it gave them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "analysis/stacks/thread_sums.h"

namespace utilyze::analysis {

class ThreadFeed {
 public:
  struct Known {
    std::string name = "thread";
    bool knows_gil = false;
    bool is_child = false;
    ThreadSums::Sum* sum = nullptr;  ///< Set with its first sample.
  };

  explicit ThreadFeed(ThreadSums& sums) : sums_(sums) {}

  /// A later name replaces an earlier one.
  void add(const Thread& record);
  /// `ns` of it is selected. The result is valid until the next call.
  const Known& add(const ThreadSample& record, std::uint64_t ns, StackId stack);

 private:
  ThreadSums& sums_;
  absl::flat_hash_map<std::uint64_t, Known> threads_;
};

}  // namespace utilyze::analysis

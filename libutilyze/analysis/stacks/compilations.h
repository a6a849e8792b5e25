// Finds each time that the host compiled, from the samples of its stacks.
#pragma once

#include <map>
#include <vector>

#include "analysis/stacks/stack_table.h"
#include "profile/device.h"

namespace utilyze::analysis {

/// Feed it samples and work together, in order of their starts.
class CompilationLog {
 public:
  /// `compiler` is as in a StackRole.
  void add_sample(Time start, Time end, StackId compiler);
  /// For work that is not a compiler's. What is compiled after it is another compilation.
  void add_work(Time start) {
    if (!open_.empty() && start >= until_) {
      open_.clear();
    }
  }

  /// `steady_from` is 0 if there are no steady steps.
  [[nodiscard]] std::vector<Compilation> rows(const Stacks& stacks, const StackTable& table,
                                              Time steady_from, Extent selected) const;

 private:
  struct Episode {
    Time start = 0;
    Time end = 0;
    std::uint64_t ns = 0;  // Without what was compiled elsewhere meanwhile.
    StackId compiler = 0;
  };

  std::vector<Episode> episodes_;
  std::map<StackId, std::size_t> open_;  // By the compiler.
  Time until_ = 0;
};

}  // namespace utilyze::analysis

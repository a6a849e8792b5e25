// Counts the runs of elementwise kernels that follow one another, which could be one kernel each.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "profile/device.h"
#include "report/kernel_kind.h"

namespace utilyze::analysis {

class ElementwiseRuns {
 public:
  struct Run : ElementwiseRun {
    /// The first kernels of its first occurrence: their subjects and their stacks.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> members;
    std::uint64_t longest_pass_ns = 0;  ///< Summed over its occurrences.
  };

  /// Feed it every kernel, in order of their starts. Runs from other lines are other runs.
  void add(const KernelKind& kind, std::uint32_t name, std::uint32_t subject, std::uint32_t line,
           std::uint32_t stack, std::uint64_t ns) {
    if (open_.length > 0 && (!kind.elementwise || kind.foreach != open_.foreach)) {
      close();
    }
    if (!kind.elementwise) {
      return;
    }
    // One foreach operator takes several launches to get through its tensors.
    if (open_.length == 0 || !kind.foreach || name != last_name_) {
      pass_ns_ = 0;
      ++open_.length;
      signature_ = (signature_ + name + 1 + (std::uint64_t{line} << 32U)) * 0x9e3779b97f4a7c15U;
      if (open_.members.size() < kMaxSubjects) {
        open_.members.emplace_back(subject, stack);
      }
    }
    last_name_ = name;
    pass_ns_ += ns;
    open_.foreach = kind.foreach;
    open_.total_ns += ns;
    open_.longest_pass_ns = std::max(open_.longest_pass_ns, pass_ns_);
  }

  /// In order of their first occurrence.
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

 private:
  static constexpr std::size_t kMaxSubjects = 32;
  static constexpr std::size_t kMaxRuns = 4096;

  void close();

  Run open_;
  std::uint64_t signature_ = 0;
  std::uint32_t last_name_ = 0;
  std::uint64_t pass_ns_ = 0;
  absl::flat_hash_map<std::uint64_t, std::size_t> by_signature_;
  std::vector<Run> runs_;
};

}  // namespace utilyze::analysis

// What a device's long gaps have in common. Where start-up ends and which steps are slow is known
// only at the end, so the gaps that may belong to those are kept one by one.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "analysis/time/idle_charges.h"

namespace utilyze::analysis {

class GapLog {
 public:
  struct Gap {
    Time end = 0;
    std::uint64_t ns = 0;
    std::optional<std::uint32_t>
        next{};  ///< The subject that ends it, unless that is its first launch.
    std::optional<std::uint32_t> range{};  ///< The name of the NVTX range that was open.
    std::vector<Charge> charges{};
  };

  struct Common {
    std::uint32_t value = 0;
    double pct = 0;  ///< Of the gaps' time.
  };

  struct Summary {
    std::uint64_t ns = 0;
    std::uint64_t count = 0;
    std::uint64_t longest_ns = 0;
    std::optional<Common> next{};
    std::optional<Common> range{};
    StackSums by_stack{};
    std::uint64_t sampled_ns = 0;  ///< What host samples account for.
  };

  // Together in order of their starts; a gap comes when the work after it starts.
  void add_range(Time start, Time end, std::uint32_t name, Time idle_since);
  void add(Time start, Gap gap);

  /// Whether every gap up to then was kept one by one.
  [[nodiscard]] bool is_complete_until(Time time) const { return time < first_merged_; }

  /// Of the gaps whose ends `wanted` accepts. Those that were not kept one by one go with
  /// `with_rest`.
  [[nodiscard]] Summary summary(const std::function<bool(Time)>& wanted, bool with_rest) const;

 private:
  struct OpenRange {
    Time start = 0;
    Time end = 0;
    std::uint32_t name = 0;
  };

  struct Sums {
    void add(const Gap& gap);

    Summary all;
    std::map<std::uint32_t, std::uint64_t> by_next;
    std::map<std::uint32_t, std::uint64_t> by_range;
  };

  std::vector<OpenRange> ranges_;
  std::size_t purge_at_ = 0;
  std::vector<Gap> kept_;
  Sums rest_;
  Time first_merged_ = std::numeric_limits<Time>::max();
};

}  // namespace utilyze::analysis

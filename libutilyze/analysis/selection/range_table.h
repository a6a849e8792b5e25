// Puts the NVTX ranges of all traces into a profile's, within limits.
#pragma once

#include <utilyze/records.h>

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/common/durations.h"
#include "profile/contexts.h"

namespace utilyze::analysis {

/// A range's name without the serial numbers that PyTorch's emit_nvtx appends.
std::string_view without_numbering(std::string_view name);

class RangeTable {
 public:
  RangeTable(Ranges& ranges, Interned<Operator>& operators)
      : ranges_(ranges), operators_(operators) {}

  /// Empty once the table is full: some programs number every range.
  std::optional<std::uint32_t> name_of(const Range& range, bool has_launches);
  [[nodiscard]] const std::string& name(std::uint32_t number) const {
    return ranges_.named[number].name;
  }
  RangeSet range_set_of(std::vector<std::uint32_t> names);
  /// For a range that stands for one call of an operator: its number, or 0 for one of XLA's.
  std::optional<std::uint32_t> call_of(const Range& range);
  /// The most specific name that XLA gives to work in these ranges. Empty if it gives none.
  [[nodiscard]] std::string_view xla_operator(RangeSet range_set) const;
  /// Whether one of them is the range that PyTorch puts around an optimiser's step.
  [[nodiscard]] bool is_update(RangeSet range_set) const;

  void add_instance(std::uint32_t name, std::uint64_t host_ns) { instances_[name].add(host_ns); }
  /// Gives the ranges the times of their instances.
  void finish();

  void overflow() { overflowed_ = true; }
  [[nodiscard]] bool overflowed() const { return overflowed_; }

 private:
  Ranges& ranges_;
  Interned<Operator>& operators_;
  std::vector<Durations> instances_;  // By name.
  bool overflowed_ = false;
};

}  // namespace utilyze::analysis

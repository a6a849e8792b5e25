// Turns what each GPU's analysis found of its subjects and stacks into a profile's entries.
#pragma once

#include <optional>
#include <vector>

#include "analysis/stacks/stack_table.h"
#include "analysis/stream/device_result.h"
#include "profile/breakdown.h"

namespace utilyze::analysis {

class WorkSums {
 public:
  WorkSums(Breakdown& work, const StackTable& stacks) : work_(work), stacks_(stacks) {}

  /// Takes the durations out of the device's subjects.
  void add(DeviceResult& device);
  /// Gives the kernels and the shapes their timings.
  void finish();

  [[nodiscard]] bool has_stacks() const { return has_stacks_; }

 private:
  /// A shape's launches on all GPUs so far.
  struct Lengths {
    Durations recorded;
    std::optional<Durations> charged;  // Empty while it is the same.
  };

  void add_subject(SubjectResult& subject, std::span<const ContextWork> parts, Time loaded_at);
  void add_lengths(SubjectResult& subject, std::uint32_t shape);

  Breakdown& work_;
  const StackTable& stacks_;
  std::vector<Lengths> lengths_;  // By shape.
  bool has_stacks_ = false;
};

}  // namespace utilyze::analysis

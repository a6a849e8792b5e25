// Turns what each GPU's analysis found of its subjects and stacks into a profile's entries.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/stacks/stack_table.h"
#include "analysis/stream/subject_result.h"
#include "profile/profile.h"

namespace utilyze::analysis {

class WorkSums {
 public:
  WorkSums(Profile& profile, const StackTable& stacks) : profile_(profile), stacks_(stacks) {}

  /// Takes the durations out of a device's subjects.
  void add(std::span<SubjectResult> subjects, std::span<ContextWork> in_contexts);
  void add(const StackSums& idle, StackSums startup_idle, const StackSums& held_at_peak);
  /// Gives the kernels and the shapes their timings.
  void finish();

 private:
  /// A shape's launches on all GPUs so far.
  struct Lengths {
    Durations recorded;
    std::optional<Durations> charged;  // Empty while it is the same.
    Durations startup;
  };

  void add_subject(SubjectResult& subject, std::span<const ContextWork> parts);
  void add_lengths(SubjectResult& subject, std::uint32_t shape);

  Profile& profile_;
  Breakdown& work_ = profile_.work;
  const StackTable& stacks_;
  std::vector<Lengths> lengths_;  // By shape.
};

}  // namespace utilyze::analysis

// The kernels that a finding blames, and its evidence on them.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/report.h"

namespace utilyze {

std::uint64_t volume(Dim3 size);
std::string in_percent(const std::optional<Value>& value);

/// Gives `words` with a shape's values of those counters in place of the braces.
template <class... Keys>
auto counter_facts(const char* words, Keys... keys) {
  return [=](const ShapeRow& shape) {
    return fmt::format(fmt::runtime(words), in_percent(shape.counters[keys])...);
  };
}

/// `shape` is the one that has the most at stake.
struct Suspect {
  const KernelRow* kernel;
  const ShapeRow* shape;
};

/// The kernels that have some of a saving, the largest first.
struct Suspects {
  Suspects(const Report& its_report, double PotentialSavings::* part);

  [[nodiscard]] const ShapeRow& worst() const { return *list.front().shape; }
  /// `shape` is a suspect's.
  [[nodiscard]] const KernelRow& kernel_of(const ShapeRow& shape) const {
    return *std::ranges::find(list, &shape, &Suspect::shape)->kernel;
  }

  /// The one that fits the language of those that are named, or both.
  [[nodiscard]] std::string advice(const char* for_cuda, const char* for_triton) const;
  /// The first few, with the report's largest kernel if it is a suspect.
  [[nodiscard]] std::vector<Suspect> named() const;

  /// Adds the cost, and a line for each named kernel with the facts of its worst shape.
  [[nodiscard]] Finding finding(Finding start,
                                const std::function<std::string(const ShapeRow&)>& facts_of) const;

  const Report& report;
  std::vector<SourceLine> lines;
  StackSums by_stack;
  std::function<double(const LaunchSummary&)> saving_of;
  std::vector<Suspect> list;
  double saving = 0;
};

}  // namespace utilyze

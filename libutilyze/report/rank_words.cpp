#include "report/rank_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/units.h"
#include "trace/vocabulary.h"

namespace utilyze {

std::string as_intervals(const std::vector<std::uint32_t>& ascending, std::size_t most) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    if (runs.size() == most) {
      return fmt::format("{} and {} more", fmt::join(runs, ", "),
                         grouped(ascending.size() - first));
    }
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) {
      ++last;
    }
    runs.push_back(first == last ? std::to_string(ascending[first])
                                 : fmt::format("{}-{}", ascending[first], ascending[last]));
  }
  return fmt::to_string(fmt::join(runs, ", "));
}

std::string ranks_in_words(const Report& report, const std::vector<std::uint32_t>& ascending) {
  constexpr std::size_t kMaxIntervals = 4;
  return fmt::format("{}{} {}", report.ranks.are_gpus ? "GPU" : "rank",
                     ascending.size() == 1 ? "" : "s", as_intervals(ascending, kMaxIntervals));
}

std::string_view cause_in_words(LateCause cause) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"work on the host", "loading data", "garbage collection",
                                       "a checkpoint", "more work", "slower kernels"});
  return kWords.at(static_cast<std::size_t>(cause));
}

std::string call_in_words(CollectiveOperation operation, std::optional<std::uint64_t> size) {
  const std::string name(operation == CollectiveOperation::kUnknown ? "a collective"
                                                                    : name_of(operation));
  return size ? name + " of " + bytes(*size) : name;
}

}  // namespace utilyze

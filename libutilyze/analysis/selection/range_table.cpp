#include "analysis/selection/range_table.h"

#include <algorithm>

#include "trace/operators.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxNames = 10'000;
constexpr std::size_t kMaxRangeSets = 100'000;

}  // namespace

std::string_view without_numbering(std::string_view name) {
  return name.substr(0, std::min(name.find(", seq = "), name.find(", op_id = ")));
}

std::optional<std::uint32_t> RangeTable::name_of(const Range& range, bool has_launches) {
  const auto number = ranges_.number_of(without_numbering(range.name), range.domain, kMaxNames);
  if (number) {
    ranges_.named[*number].has_launches |= has_launches;
    instances_.resize(ranges_.named.size());
  } else {
    overflow();
  }
  return number;
}

RangeSet RangeTable::range_set_of(std::vector<std::uint32_t> names) {
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  if (ranges_.sets.all().size() == kMaxRangeSets && !ranges_.sets.contains(names)) {
    overflow();
    return 0;
  }
  return ranges_.sets.number_of(names);
}

// emit_nvtx names a range like "aten::mm, seq = 7, op_id = 9, sizes = [[8, 4], [4, 2]]".
std::optional<std::uint32_t> RangeTable::call_of(const Range& range) {
  constexpr std::string_view kSizes = ", sizes = ";
  if (range.name.starts_with("Thunk:#") || range.name.starts_with("XlaModule:#")) {
    return 0;
  }
  const std::string_view name = without_numbering(range.name);
  if (name.size() == range.name.size() || !is_operator(name)) {
    return std::nullopt;
  }
  const std::size_t sizes = range.name.find(kSizes);
  return operators_.number_of(
      {std::string(name),
       sizes == std::string_view::npos
           ? ""
           : text_of(inputs_of_sizes(range.name.substr(sizes + kSizes.size())))});
}

// XLA names its ranges like "Thunk:#name=jit(step)/dense/dot_general,hlo_op=gemm_fusion.1#".
std::string_view RangeTable::xla_operator(RangeSet range_set) const {
  for (const auto& [prefix, key] :
       {std::pair<std::string_view, std::string_view>("Thunk:#", "#name="),
        {"XlaModule:#", "hlo_module="}}) {
    std::string_view longest;
    for (const std::uint32_t number : ranges_.sets[range_set]) {
      std::string_view text = name(number);
      if (const std::size_t at = text.starts_with(prefix) ? text.find(key) : std::string_view::npos;
          at != std::string_view::npos) {
        text.remove_prefix(at + key.size());
        text = text.substr(
            0, std::min({text.find(",hlo_op="), text.find(",program_id="), text.find('#')}));
        // The modules of XLA's autotuner are named like "cudnn-conv.8".
        const bool is_trial = prefix != "Thunk:#" && text.find('.') != std::string_view::npos;
        longest = text.size() > longest.size() && !is_trial ? text : longest;
      }
    }
    if (!longest.empty()) {
      return longest;
    }
  }
  return {};
}

bool RangeTable::is_update(RangeSet range_set) const {
  return std::ranges::any_of(ranges_.sets[range_set], [this](std::uint32_t number) {
    return name(number).starts_with("Optimizer.step#");
  });
}

void RangeTable::finish() {
  for (std::size_t number = 0; number < instances_.size(); ++number) {
    ranges_.named[number].host = instances_[number].timing();
  }
}

}  // namespace utilyze::analysis

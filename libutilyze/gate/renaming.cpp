#include "gate/renaming.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

#include "report/kernel_kind.h"
#include "report/short_name.h"

namespace utilyze::gate {
namespace {

constexpr std::size_t kMaxPairs = 16'000'000;
constexpr double kCountTolerance = 0.25;

struct Placed {
  const std::string* key = nullptr;
  const KernelFigures* kernel = nullptr;
  std::string_view family;
  bool keeps_its_name = false;  ///< The other run has this name too, and no compiler numbered it.
  double per_step = 0;
  /// A library names its kernels for what they do, though it has many for a matrix product. Empty
  /// for a user's kernel, which can have any name.
  std::string operation{};
};

std::vector<Placed> in_order(const Run& own, const Run& other) {
  std::vector<Placed> placed;
  const double steps = own.steps && other.steps ? std::max(own.steps->count, 1.0) : 1;
  for (const auto& [key, kernel] : own.kernels) {
    const std::string_view family = family_of(key);
    if (!kernel.only_starts_up) {
      placed.push_back({&key, &kernel, family, family == key && other.kernels.contains(key),
                        kernel.count / steps});
      if (const KernelKind kind = kind_of(kernel.name);
          kind.library && !placed.back().keeps_its_name) {
        placed.back().operation = kind.multiplies ? "a product" : short_name(kernel.name);
      }
    }
  }
  std::ranges::sort(placed, {}, [](const Placed& one) { return one.kernel->place; });
  return placed;
}

bool have_a_shape_in_common(const KernelFigures& one, const KernelFigures& other) {
  return !one.shapes.empty() && one.shapes.front().grid != Dim3{} &&
         has_size(other, one.shapes.front());
}

/// How sure it is that the two are one kernel; 0 if they cannot be.
std::uint32_t likeness(const Placed& one, const Placed& other) {
  if (one.keeps_its_name || other.keeps_its_name) {
    return *one.key == *other.key ? 8 : 0;
  }
  const bool same_name = *one.key == *other.key;
  const bool as_often = one.kernel->count == other.kernel->count ||
                        std::abs(one.per_step - other.per_step) <= kCountTolerance * one.per_step;
  if (!as_often || one.operation != other.operation ||
      !have_a_shape_in_common(*one.kernel, *other.kernel)) {
    return same_name ? 2 : 0;
  }
  return 4 + (one.family == other.family ? 2 : 0) + (same_name ? 1 : 0);
}

/// The pairs, in the same order on both sides, whose likenesses have the greatest sum: for each of
/// our keys, theirs.
std::map<std::string, std::string> align(const std::vector<Placed>& theirs,
                                         const std::vector<Placed>& ours) {
  const std::size_t width = ours.size() + 1;
  std::vector<std::uint32_t> best((theirs.size() + 1) * width);
  const auto at = [&](std::size_t row, std::size_t column) -> std::uint32_t& {
    return best[row * width + column];
  };
  for (std::size_t row = 1; row <= theirs.size(); ++row) {
    for (std::size_t column = 1; column <= ours.size(); ++column) {
      at(row, column) =
          std::max({at(row - 1, column), at(row, column - 1),
                    at(row - 1, column - 1) + likeness(theirs[row - 1], ours[column - 1])});
    }
  }
  std::set<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t row = theirs.size(), column = ours.size(); row > 0 && column > 0;) {
    if (at(row, column) == at(row - 1, column)) {
      --row;
    } else if (at(row, column) == at(row, column - 1)) {
      --column;
    } else {
      pairs.emplace(--row, --column);
    }
  }
  // A grid alone says little, as many kernels have the same. Another kernel counts as a renamed one
  // only if it stands in its very place, between two that are paired too.
  const auto lacks_a_neighbour = [&](std::pair<std::size_t, std::size_t> pair) {
    const auto [row, column] = pair;
    const bool are_first = row == 0 && column == 0;
    const bool are_last = row + 1 == theirs.size() && column + 1 == ours.size();
    return theirs[row].family != ours[column].family &&
           !((are_first || pairs.contains({row - 1, column - 1})) &&
             (are_last || pairs.contains({row + 1, column + 1})));
  };
  while (std::erase_if(pairs, lacks_a_neighbour) > 0) {
  }
  std::map<std::string, std::string> keys;
  for (const auto& [row, column] : pairs) {
    keys[*ours[column].key] = *theirs[row].key;
  }
  return keys;
}

}  // namespace

std::string_view family_of(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  const bool is_generated =
      name.starts_with("triton_") || name.find("fusion") != std::string_view::npos;
  const bool is_numbered = last != std::string_view::npos && last + 1 < name.size() &&
                           (name[last] == '_' || name[last] == '.');
  return is_generated && is_numbered ? name.substr(0, last) : name;
}

void adopt_keys(const Run& reference, Run& run) {
  const std::vector<Placed> theirs = in_order(reference, run);
  const std::vector<Placed> ours = in_order(run, reference);
  if (reference.lacks.places || run.lacks.places ||
      std::ranges::all_of(ours, &Placed::keeps_its_name) ||
      theirs.size() * ours.size() > kMaxPairs) {
    return;
  }
  std::map<std::string, KernelFigures> kernels;
  for (const auto& [own_key, its_key] : align(theirs, ours)) {
    kernels.emplace(its_key, std::move(run.kernels.extract(own_key).mapped()));
  }
  for (auto& [own_key, kernel] : run.kernels) {
    // Its name may now be the key of another kernel.
    kernels.emplace(kernels.contains(own_key) ? own_key + " (new)" : own_key, std::move(kernel));
  }
  run.kernels = std::move(kernels);
}

}  // namespace utilyze::gate

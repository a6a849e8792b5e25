#include "capture/bursts/whole_steps.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxAnchorsTried = 24;
/// A kernel is regular if it is in this share of the steps, and regular ones must make up the other
/// share of all launches. The layers of a forward pass fail that once the backward pass is in view.
constexpr double kRegularSteps = 0.75;
constexpr double kRegularLaunches = 0.9;

bool are_steps(const std::vector<std::size_t>& boundaries, const std::vector<std::size_t>& kernels,
               const std::vector<std::size_t>& counts) {
  const std::size_t steps = boundaries.size() - 1;
  std::vector<std::size_t> steps_with(counts.size());
  std::vector<std::size_t> last_step(counts.size(), steps);
  for (std::size_t step = 0; step < steps; ++step) {
    for (std::size_t at = boundaries[step]; at < boundaries[step + 1]; ++at) {
      steps_with[kernels[at]] += std::exchange(last_step[kernels[at]], step) != step ? 1 : 0;
    }
  }
  double regular = 0;
  for (std::size_t kernel = 0; kernel < counts.size(); ++kernel) {
    if (static_cast<double>(steps_with[kernel]) >= kRegularSteps * static_cast<double>(steps)) {
      regular += static_cast<double>(counts[kernel]);
    }
  }
  // What lies outside must be no more than the parts of two steps.
  const std::size_t inside = boundaries.back() - boundaries.front();
  return regular >= kRegularLaunches * static_cast<double>(kernels.size()) &&
         (kernels.size() - inside) * steps <= 3 * inside;
}

}  // namespace

std::vector<std::size_t> step_boundaries(std::span<const std::uint64_t> launches) {
  std::unordered_map<std::uint64_t, std::size_t> numbers;
  std::vector<std::size_t> kernels;
  std::vector<std::size_t> counts;
  for (const std::uint64_t launch : launches) {
    kernels.push_back(numbers.try_emplace(launch, numbers.size()).first->second);
    counts.resize(numbers.size());
    ++counts[kernels.back()];
  }
  std::vector<std::size_t> anchors(counts.size());
  std::iota(anchors.begin(), anchors.end(), 0);
  std::erase_if(anchors, [&](std::size_t kernel) { return counts[kernel] <= kMinStepsOfABurst; });
  std::ranges::stable_sort(anchors, {}, [&](std::size_t kernel) { return counts[kernel]; });
  anchors.resize(std::min(anchors.size(), kMaxAnchorsTried));
  for (const std::size_t anchor : anchors) {
    std::vector<std::size_t> boundaries;
    for (std::size_t at = 0; at < kernels.size(); ++at) {
      if (kernels[at] == anchor) {
        boundaries.push_back(at);
      }
    }
    if (are_steps(boundaries, kernels, counts)) {
      return boundaries;
    }
  }
  return {};
}

}  // namespace utilyze::capture

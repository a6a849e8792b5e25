#include "report/inside.h"

#include <map>
#include <ranges>

#include "base/arithmetic.h"
#include "profile/merging.h"

namespace utilyze {

std::uint32_t main_layer(const Stacks& stacks, const StackSums& sums) {
  const std::uint64_t half = total_of(sums, &StackSums::value_type::second) / 2;
  std::map<std::uint32_t, std::uint64_t> within;
  for (const auto& [stack, amount] : sums) {
    add_to(within[stacks.node(stack).layer], amount);
  }
  // A layer's number is higher than its parent's, so each is whole when its turn comes.
  while (!within.empty() && within.rbegin()->first != 0) {
    const auto [layer, amount] = *within.rbegin();
    const std::uint32_t parent = stacks.layers[layer].parent;
    if (amount > half) {
      return parent == 0 ? 0 : layer;
    }
    within.erase(layer);
    add_to(within[parent], amount);
  }
  return 0;
}

std::string layer_label(const Layers& layers, std::uint32_t layer) {
  if (const Layer& own = layers[layer];
      own.parent != 0 && (own.name.empty() || layers.path(layer) == "*")) {
    return layers[own.parent].class_name + "." + own.class_name;
  }
  return layer_label(layers.path(layer), layers[layer].class_name);
}

std::string layer_label(const std::string& path, const std::string& class_name) {
  return path.ends_with('*') ? path + ": " + class_name : path;
}

std::string main_callee(const Stacks& stacks, const StackSums& sums) {
  const std::uint64_t half = total_of(sums, &StackSums::value_type::second) / 2;
  std::map<std::string_view, std::uint64_t> by_function;
  for (const auto& [stack, amount] : sums) {
    add_to(by_function[stacks.places[stacks.node(stack).callee].function], amount);
  }
  for (const auto& [function, amount] : by_function) {
    if (amount > half) {
      return std::string(function);
    }
  }
  return {};
}

}  // namespace utilyze

#include "profile/contexts.h"

#include <algorithm>
#include <span>

namespace utilyze {

std::uint32_t Layers::add(const Layer& layer, std::uint32_t instances) {
  const std::uint32_t number = layers_.number_of(layer);
  instances_.resize(layers_.all().size());
  instances_[number] = std::max(instances_[number], instances);
  if (layer.parent != 0 && layers_[layer.parent].parent == 0) {
    models_.insert(layer.parent);
  }
  return number;
}

std::vector<std::uint32_t> Layers::add(const Layers& more) {
  std::vector<std::uint32_t> numbers{0};
  for (std::uint32_t number = 1; number < more.size(); ++number) {
    const auto& [parent, name, class_name] = more[number];
    numbers.push_back(add({numbers[parent], name, class_name}, more.instances(number)));
  }
  return numbers;
}

std::string Layers::path(std::uint32_t number) const {
  constexpr std::size_t kMaxBytes = 1000;
  std::string path;
  for (; number != 0 && path.size() < kMaxBytes; number = layers_[number].parent) {
    if (const Layer& layer = layers_[number];
        layer.parent != 0 || path.empty() || models_.size() > 1) {
      path.insert(0,
                  (layer.name.empty() ? layer.class_name : layer.name) + (path.empty() ? "" : "."));
    }
  }
  return path;
}

StackId Stacks::child(StackId parent, std::uint32_t place, bool is_users, std::uint32_t layer) {
  const auto [entry, is_new] = children_.try_emplace({parent, place, layer}, nodes_.size());
  if (is_new && is_users) {
    nodes_.push_back({parent, place, true, place, layer});
  } else if (is_new) {
    nodes_.push_back({parent, place, false, nodes_[parent].line, layer,
                      is_library_function(places[place]) ? place : nodes_[parent].callee});
  }
  return entry->second;
}

StackId Stacks::in_layer(StackId parent, std::uint32_t layer) {
  const Layer& named = layers[layer];
  const std::string label =
      named.name.empty() ? named.class_name : named.name + ": " + named.class_name;
  return child(parent, places.number_of({.function = label}), false, layer);
}

std::optional<std::uint32_t> Ranges::number_of(std::string_view name, std::string_view domain,
                                               std::size_t most) {
  key_.assign(domain).append(1, '\0').append(name);
  auto found = numbers_.find(key_);
  if (found == numbers_.end()) {
    if (named.size() >= most) {
      return std::nullopt;
    }
    found = numbers_.emplace(key_, named.size()).first;
    named.push_back({std::string(name), std::string(domain)});
  }
  return found->second;
}

std::vector<ContextId> Contexts::add(const Contexts& more) {
  std::vector<std::uint32_t> places;
  for (const SourceLine& at : more.stacks.places.all()) {
    places.push_back(stacks.places.number_of(at));
  }
  const std::vector<std::uint32_t> layers = stacks.layers.add(more.stacks.layers);
  std::vector<StackId> frames{0};
  for (const Stacks::Node& node : std::span(more.stacks.nodes()).subspan(1)) {
    frames.push_back(
        stacks.child(frames[node.parent], places[node.place], node.is_users, layers[node.layer]));
  }
  std::vector<std::uint32_t> names;
  for (const NamedRange& range : more.ranges.named) {
    names.push_back(ranges.number_of(range.name, range.domain).value_or(0));
    ranges.named[names.back()].host.add(range.host);
    ranges.named[names.back()].has_launches |= range.has_launches;
  }
  std::vector<ContextId> ids;
  for (const Context& context : more.all()) {
    std::vector<std::uint32_t> open = more.ranges.sets[context.ranges];
    std::ranges::transform(open, open.begin(), [&](std::uint32_t name) { return names[name]; });
    std::ranges::sort(open);
    ids.push_back(
        number_of({frames[context.stack], ranges.sets.number_of(open),
                   operators.number_of(more.operators[context.call]), context.begins_call}));
  }
  return ids;
}

}  // namespace utilyze

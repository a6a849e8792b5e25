#include "profile/contexts.h"

#include <algorithm>
#include <span>

namespace utilyze {

StackId Stacks::child(StackId parent, std::uint32_t place, bool is_users) {
  const auto [entry, is_new] = children_.try_emplace({parent, place}, nodes_.size());
  if (is_new) {
    nodes_.push_back({parent, place, is_users, is_users ? place : nodes_[parent].line});
  }
  return entry->second;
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
  std::vector<StackId> frames{0};
  for (const Stacks::Node& node : std::span(more.stacks.nodes()).subspan(1)) {
    frames.push_back(stacks.child(frames[node.parent], places[node.place], node.is_users));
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
    ids.push_back(number_of({frames[context.stack], ranges.sets.number_of(open)}));
  }
  return ids;
}

}  // namespace utilyze

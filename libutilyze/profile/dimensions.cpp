#include "profile/dimensions.h"

#include <algorithm>
#include <array>

namespace utilyze {
namespace {

using enum Dimension::Naming;

void kernel_key(const Breakdown& /*work*/, const Entry& entry, GroupKeys& keys) {
  if (entry.kernel != Entry::kNone) {
    keys.push_back({.number = entry.kernel});
  }
}

void shape_key(const Breakdown& /*work*/, const Entry& entry, GroupKeys& keys) {
  if (entry.shape != Entry::kNone) {
    keys.push_back({.number = entry.shape});
  }
}

void range_keys(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  for (const std::uint32_t range : work.contexts.ranges.sets[work.contexts[entry.context].ranges]) {
    keys.push_back({.number = range});
  }
}

void operator_key(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  if (const std::uint32_t call = work.contexts[entry.context].call; call != 0) {
    keys.push_back({.number = call});
  }
}

void layer_keys(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  const Stacks& stacks = work.contexts.stacks;
  for (std::uint32_t layer = stacks.node(work.contexts[entry.context].stack).layer; layer != 0;
       layer = stacks.layers[layer].parent) {
    keys.push_back({.number = layer});
  }
}

void callee_key(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  const Stacks& stacks = work.contexts.stacks;
  if (const std::uint32_t callee = stacks.node(work.contexts[entry.context].stack).callee) {
    keys.push_back({stacks.places[callee].file, 0, stacks.places[callee].function});
  }
}

template <Dimension::Naming Naming>
void source_key(const Breakdown& work, const Entry& entry, GroupKeys& keys) {
  if (const SourceLine* at = work.contexts.stacks.line_of(work.contexts[entry.context].stack)) {
    keys.push_back({at->file, Naming == kLine ? at->line : 0,
                    Naming == kFile ? std::string_view() : at->function});
  }
}

constexpr std::array kDimensions{
    Dimension{"kernel", kRecord, kernel_key},
    Dimension{"shape", kRecord, shape_key},
    Dimension{"range", kRecord, range_keys},
    Dimension{"layer", kRecord, layer_keys},
    Dimension{"operator", kRecord, operator_key},
    Dimension{"line", kLine, source_key<kLine>},
    Dimension{"callee", kNameInFile, callee_key},
    Dimension{"function", kNameInFile, source_key<kNameInFile>},
    Dimension{"module", kFile, source_key<kFile>},
};

}  // namespace

std::span<const Dimension> dimensions() { return kDimensions; }

const Dimension& dimension_named(std::string_view name) {
  return *std::ranges::find(kDimensions, name, &Dimension::name);
}

std::vector<Group> group_by(const Breakdown& work, const Dimension& dimension) {
  std::vector<std::pair<GroupKey, const Measures*>> members;
  GroupKeys keys;
  for (const Entry& entry : work.entries) {
    keys.clear();
    dimension.add_keys(work, entry, keys);
    for (const GroupKey& key : keys) {
      members.emplace_back(key, &entry.measures);
    }
  }
  std::ranges::stable_sort(members, {},
                           [](const auto& member) -> const GroupKey& { return member.first; });
  std::vector<Group> groups;
  for (const auto& [key, measures] : members) {
    if (groups.empty() || groups.back().key != key) {
      groups.push_back({key, *measures});
    } else {
      groups.back().measures.add(*measures);
    }
  }
  return groups;
}

}  // namespace utilyze

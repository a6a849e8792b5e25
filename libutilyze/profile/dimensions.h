// The ways to group a profile's entries.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "profile/breakdown.h"

namespace utilyze {

/// What the entries of one group have in common. Its text is the profile's.
struct GroupKey {
  std::string_view file{};
  std::uint32_t number = 0;  ///< A line, or the number of a record.
  std::string_view name{};

  friend auto operator<=>(const GroupKey&, const GroupKey&) = default;
};

using GroupKeys = std::vector<GroupKey>;

struct Dimension {
  /// Which parts of the key name a row. Any but kRecord gets a table in every view without further
  /// code: `--by NAME`, and the list NAMEs in the JSON.
  enum class Naming : std::uint8_t { kName, kFile, kNameInFile, kLine, kRecord };

  std::string_view name;
  Naming naming = Naming::kName;
  /// Adds the keys of the groups that the entry belongs to, which may be none or several.
  void (*add_keys)(const Breakdown& work, const Entry& entry, GroupKeys& keys) = nullptr;
};

std::span<const Dimension> dimensions();
/// There must be one of that name.
const Dimension& dimension_named(std::string_view name);

struct Group {
  GroupKey key;
  Measures measures;
};

/// In the order of their keys.
std::vector<Group> group_by(const Breakdown& work, const Dimension& dimension);

}  // namespace utilyze

// How a report names the program's source lines.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profile/source_line.h"

namespace utilyze {

struct Lines {
  /// The library, other than PyTorch, whose code launches the most work, and that work's time.
  std::string busiest_package{};
  std::uint64_t busiest_package_ns = 0;
  /// For each of the user's files, the shortest end of its path that no other one has.
  std::map<std::string, std::string> short_files{};

  /// "train.py:41".
  [[nodiscard]] std::string place(const SourceLine& at) const;
  /// "Block.forward, train.py:41".
  [[nodiscard]] std::string in_words(const SourceLine& at) const;
};

/// Fills in Lines::short_files for these paths.
std::map<std::string, std::string> shortest_distinct_ends(const std::vector<std::string>& paths);

}  // namespace utilyze

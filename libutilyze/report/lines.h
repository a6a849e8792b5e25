// How a report names the program's source lines.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "profile/device.h"
#include "profile/finding.h"
#include "profile/source_line.h"

namespace utilyze {

/// IPython names the source of a cell by this, its number, and perhaps a hash.
inline constexpr std::string_view kCellPrefix = "<ipython-input-";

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
  /// Its first line, with what lies below that.
  [[nodiscard]] std::string in_words(const Finding& finding) const;
  /// "there was no room for 2.00 GiB at train.py:41".
  [[nodiscard]] std::string in_words(const MemoryFailure& failure) const;
  /// "train.py:41 (model.layers.*.mlp, LlamaMLP.forward)".
  [[nodiscard]] std::string in_words(const LineShare& line) const;
};

/// Fills in Lines::short_files for these paths.
std::map<std::string, std::string> shortest_distinct_ends(const std::vector<std::string>& paths);

}  // namespace utilyze

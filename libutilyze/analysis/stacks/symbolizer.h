// Looks up an address in a binary: its function and, with debug information, its source lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "profile/source_line.h"

namespace utilyze::analysis {

struct Symbol {
  SourceLine at;
  std::string linkage_name{};  ///< Mangled; empty if the binary does not give it.
};

/// Reads only local files, and only those that have the build id that the trace gives.
class Symbolizer : Pinned {
 public:
  Symbolizer();
  ~Symbolizer();

  /// The function that holds `address`, and then those that are inlined there, from the outside in.
  /// Never empty: what is not known is named by the binary and the address. Debug information is
  /// read only if `wants_lines`, as that of a large library takes seconds.
  std::vector<Symbol> look_up(const std::string& path, const std::string& build_id,
                              std::uint64_t address, bool wants_lines);

  /// For each binary of which lines were wanted and cannot be had: why, as the end of a sentence.
  [[nodiscard]] const std::map<std::string, std::string>& problems() const { return problems_; }

 private:
  class Binary;

  std::map<std::pair<std::string, std::string>, std::unique_ptr<Binary>> binaries_;
  std::map<std::string, std::string> problems_;
};

}  // namespace utilyze::analysis

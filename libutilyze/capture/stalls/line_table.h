// A module's table of lines: DWARF 2 to 4, with NVIDIA's extension for inlined calls.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "capture/stalls/cubin.h"

namespace utilyze::capture {

struct CompiledFile {
  std::string_view folder{};
  std::string_view name{};
  std::uint64_t bytes = 0;  ///< Its size when it was compiled. 0 if that is unknown.

  [[nodiscard]] std::string path() const;
};

struct CompiledLine {
  const CompiledFile* file = nullptr;  ///< Null if the table names none.
  std::uint32_t line = 0;
  std::string_view function{};  ///< The mangled name of an inlined function, if it is known.
};

/// It takes any bytes, and has the rows that came before any damage.
class LineTable {
 public:
  /// No chain of calls is longer.
  static constexpr std::size_t kMaxDepth = 64;

  /// `cubin` must outlive it.
  LineTable(const Cubin& cubin, std::string_view section);

  /// The instruction's line, then that of each call by which it was inlined. Empty without a line.
  [[nodiscard]] std::vector<CompiledLine> lines_at(CodeAddress address) const;

  [[nodiscard]] const std::vector<CompiledFile>& files() const { return files_; }
  [[nodiscard]] bool has_inlined_calls() const { return has_inlined_calls_; }
  /// About how much memory it takes.
  [[nodiscard]] std::size_t bytes() const;

 private:
  class UnitReader;

  static constexpr std::uint32_t kNone = ~0U;

  struct Row {
    CodeAddress address{};
    std::uint32_t file = kNone;
    std::uint32_t line = 0;        // 0 where a sequence of rows ends.
    std::uint32_t caller = kNone;  // An earlier row.
    std::uint32_t name = kNone;    // An offset in `names_`.
  };

  const Cubin& cubin_;
  std::string_view names_;
  std::vector<CompiledFile> files_;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> by_address_;  // Rows at one address stay in their order.
  bool has_inlined_calls_ = false;
};

}  // namespace utilyze::capture

// The source line of each instruction of one module, and the inlined calls that lead to it.
//
// nvcc puts those calls into the table of lines. Triton 3.6 does not, and has them only in the
// comments of its PTX, which ptxas drops. But a second table gives each instruction's line of PTX.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "capture/core/frame_table.h"
#include "capture/stalls/line_table.h"
#include "capture/stalls/ptx_calls.h"

namespace utilyze::capture {

class ModuleLines : Pinned {
 public:
  /// `cubin` must outlive it.
  explicit ModuleLines(std::string_view cubin) : cubin_(cubin), lines_(cubin_, ".debug_line") {}

  /// Whether it was made from Python, and its lines lead from one file to another only with its
  /// PTX.
  [[nodiscard]] bool needs_ptx() const;
  [[nodiscard]] bool has_tritons_functions() const;
  void add_ptx(std::string_view ptx);

  /// The frames of a Stall, the innermost first. Empty if the instruction has no line.
  std::vector<Location> frames_at(std::string_view function, std::uint64_t offset);

  /// About how much memory it takes.
  [[nodiscard]] std::size_t bytes() const;

 private:
  void add_calls_from_ptx(CodeAddress address, std::vector<CompiledLine>& lines) const;
  [[nodiscard]] const CompiledFile* only_file_named(std::string_view name) const;
  std::uint32_t size_of(const CompiledFile& file);

  Cubin cubin_;
  LineTable lines_;
  std::optional<LineTable> ptx_lines_;
  std::optional<PtxCalls> ptx_calls_;
  std::map<const CompiledFile*, std::uint32_t> sizes_;
};

}  // namespace utilyze::capture

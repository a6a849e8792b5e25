// Finds the source lines of sampled instructions, in the modules that were built with them.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "capture/core/frame_table.h"
#include "capture/stalls/module_lines.h"
#include "capture/stalls/triton_cache.h"
#include "nvidia/counters/pc_sampler.h"

namespace utilyze::capture {

struct CodeLine {
  std::string file{};  ///< Empty, with line 0, if the instruction has no line.
  std::uint32_t line = 0;
  StackId stack = 0;  ///< The line, within the calls by which it was inlined.

  friend auto operator<=>(const CodeLine&, const CodeLine&) = default;
};

class SourceLines {
 public:
  SourceLines(const nvidia::Api& api, FrameTable& frames) : api_(api), frames_(frames) {}

  /// For any thread. False if the module has lines, but there is no more room to keep it.
  bool add_module(std::string_view cubin);

  /// For one thread at a time, as is the next. Triton's cache is searched only until `deadline`. If
  /// that is too short, the line lacks its callers, and a later call goes on with the search.
  CodeLine find(const nvidia::Instruction& instruction, Clock::time_point deadline);

  /// Whether the PTX of a module with Triton's own functions was not found, or not in time.
  [[nodiscard]] bool lacks_ptx() const { return lacks_ptx_; }

 private:
  struct Module {
    std::string cubin;
    std::string triton_cache;  // The folder, as it was when the module was loaded.
  };

  const Module* module_of(std::uint64_t id);
  ModuleLines& read(std::uint64_t id, const Module& module, Clock::time_point deadline);

  const nvidia::Api& api_;
  FrameTable& frames_;
  std::map<nvidia::Instruction, CodeLine> known_;
  std::map<std::uint64_t, ModuleLines> read_;  // Only modules that were sampled.
  std::size_t read_bytes_ = 0;
  TritonCache triton_cache_;
  bool lacks_ptx_ = false;

  std::mutex mutex_;                         // Innermost.
  std::map<std::uint64_t, Module> modules_;  // Never changed or removed.
  std::size_t bytes_ = 0;
};

}  // namespace utilyze::capture

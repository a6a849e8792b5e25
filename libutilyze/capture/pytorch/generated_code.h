// Tells which of the program's lines and operators a line of TorchInductor's code stands for.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "capture/core/frame_table.h"
#include "inspect/python_reader.h"

namespace utilyze::capture {

/// The operators are in the comments of the generated file. The lines are in a table that Inductor
/// keeps for its own tracebacks, also for code from its cache. Thread-safe.
class GeneratedCode {
 public:
  explicit GeneratedCode(FrameTable& frames) : frames_(frames) {}

  /// For a stack whose innermost frame is `at`, which Python keeps at the address `frame`. Returns
  /// the same stack if nothing is known of that line.
  StackId push_origin(StackId stack, const Location& at, const inspect::PythonReader& reader,
                      std::uintptr_t frame);

 private:
  struct Origins {
    /// Each entry holds from its line on.
    std::map<std::uint32_t, std::vector<const FrameTable::Known*>> calls;
    std::map<std::uint32_t, Location> operators;
  };

  void read_calls(Origins& origins, const std::string& path, inspect::PythonObjects objects,
                  std::uintptr_t frame);

  FrameTable& frames_;
  std::mutex mutex_;  // The frame table's is taken within it.
  std::map<std::string, Origins> files_;
};

}  // namespace utilyze::capture

// Reads a CPython process's stacks from its memory, without the GIL and without linking to Python.
#pragma once

#include <utilyze/status.h>

#include <functional>
#include <string>
#include <vector>

#include "inspect/python_layout.h"
#include "inspect/python_objects.h"
#include "inspect/safe_memory.h"

namespace utilyze::inspect {

struct PythonFrame {
  std::string file;
  std::uint32_t line = 0;  ///< 0 for a frame without source.
  std::string function;
};

/// Thread-safe. The process runs on meanwhile, so a walk that meets frames in flux gives no stack.
/// A `state` is the address of a thread's PyThreadState, and stacks are innermost first.
class PythonReader {
 public:
  struct Position {
    std::uintptr_t code = 0;
    std::int64_t offset = 0;  ///< In bytes.
    std::uint64_t key = 0;    ///< A hash that stands for the frame, and is cheaper to get.
    std::uintptr_t frame = 0;
  };

  /// For any process that the caller may attach a debugger to.
  static Result<PythonReader> open(pid_t pid);

  /// For the caller's own process. `library` is a handle for dlsym that has Py_GetVersion.
  static Result<PythonReader> open_own(void* library);

  [[nodiscard]] int minor() const { return layout_.minor; }

  /// The stacks of the main thread, and then of all others that are in Python.
  [[nodiscard]] std::vector<std::vector<PythonFrame>> all_threads() const;

  /// Empty if the frames fail the checks.
  [[nodiscard]] std::optional<std::vector<Position>> positions(std::uintptr_t state) const;
  [[nodiscard]] std::optional<PythonFrame> describe(const Position& position) const;
  /// The address of an int that is 1 while the garbage collector runs, and holds up all threads.
  [[nodiscard]] std::uintptr_t collecting_flag() const;
  [[nodiscard]] PythonObjects objects() const { return {pid_, layout_}; }

  // The rest is only for a reader from open_own().
  [[nodiscard]] bool is_running() const { return is_initialized_() != 0; }
  /// That of the calling thread, or 0.
  [[nodiscard]] std::uintptr_t own_state() const {
    return is_running() ? reinterpret_cast<std::uintptr_t>(own_state_()) : 0;
  }

  // These read the calling thread's frames directly, with no system call and no check. So they are
  // safe only once positions() has given a stack. `top` is what own_top_frame() gave.
  [[nodiscard]] std::uintptr_t own_top_frame(std::uintptr_t state) const;
  /// Frames of the code object `method` are told apart by their first argument too.
  [[nodiscard]] std::uint64_t own_hash(std::uintptr_t top, std::uint64_t seed,
                                       std::uintptr_t method) const;
  [[nodiscard]] std::vector<Position> own_positions(std::uintptr_t top) const;

 private:
  PythonReader(pid_t pid, const PythonLayout& layout,
               const std::function<std::uintptr_t(const char*)>& address_of)
      : pid_(pid),
        layout_(layout),
        runtime_(address_of("_PyRuntime")),
        code_type_(address_of("PyCode_Type")),
        bytes_type_(address_of("PyBytes_Type")) {}

  template <class Memory>
  std::uintptr_t top_frame(Memory& memory, std::uintptr_t state) const;
  template <class Memory, class Action>
  void walk(Memory& memory, std::uintptr_t frame, const Action& action) const;
  template <class Memory>
  std::uint64_t identity(Memory& memory, std::uintptr_t code) const;
  [[nodiscard]] std::uintptr_t main_interpreter(SafeMemory& memory) const;
  [[nodiscard]] std::uintptr_t newest_thread() const;
  [[nodiscard]] bool is_plausible(SafeMemory& memory, const Position& position) const;

  pid_t pid_;
  PythonLayout layout_;
  std::uintptr_t runtime_;
  std::uintptr_t code_type_;
  std::uintptr_t bytes_type_;
  int (*is_initialized_)() = [] { return 1; };
  void* (*own_state_)() = nullptr;
};

}  // namespace utilyze::inspect

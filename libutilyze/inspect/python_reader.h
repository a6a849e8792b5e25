// Reads a CPython process's stacks from its memory, without the GIL and without linking to Python.
#pragma once

#include <utilyze/status.h>

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "inspect/batched_memory.h"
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
    std::uintptr_t first_local = 0;  ///< 0 if it was changing.
  };

  struct Thread {
    std::uintptr_t state = 0;
    std::uintptr_t pthread = 0;
    std::uint32_t id = 0;  ///< The kernel's, as the process itself sees it.
  };

  struct Gil {
    /// With its mutexes and condition variables, on which the threads that want it sleep.
    static constexpr std::size_t kBytes = 224;

    std::uint64_t interval_us = 0;
    std::uintptr_t last_holder = 0;  ///< A thread's state.
    std::int32_t is_locked = 0;
    std::uint64_t switches = 0;  ///< From one holder to another.
  };

  /// What sample() keeps between two calls for one thread, to read it with few system calls.
  struct Pages {
    explicit Pages(pid_t pid) : whole(pid), frames(pid) {}

    BatchedMemory whole;
    BatchedMemory frames;
    std::unordered_set<std::uint64_t> live;  ///< The keys that have passed the checks.
    // The code of the outermost frame, and another that has been seen there so often in a row.
    std::uintptr_t root = 0;
    std::uintptr_t other_root = 0;
    int times_seen = 0;
  };

  /// For any process that the caller may attach a debugger to.
  static Result<PythonReader> open(pid_t pid);

  /// For the caller's own process. `library` is a handle for dlsym that has Py_GetVersion.
  static Result<PythonReader> open_own(void* library);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int minor() const { return layout_.minor; }

  /// The stacks of the main thread, and then of all others that are in Python.
  [[nodiscard]] std::vector<std::vector<PythonFrame>> all_threads() const;

  /// Empty if the frames fail the checks.
  [[nodiscard]] std::optional<std::vector<Position>> positions(std::uintptr_t state) const;
  /// The same for a thread that may be running: only the outer frames, as far as they stayed the
  /// same through several readings. Pass `is_moving` if it may hold the GIL.
  [[nodiscard]] std::optional<std::vector<Position>> sample(const Thread& thread, Pages& pages,
                                                            bool is_moving) const;
  /// The main thread first.
  [[nodiscard]] std::vector<Thread> threads() const;
  /// The address of a Gil. 0 if what lies there fails the checks.
  [[nodiscard]] std::uintptr_t gil() const;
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
  /// Without a key and a first local.
  template <class Memory>
  Position position_of(Memory& memory, std::uintptr_t frame) const;
  template <class Memory, class Action>
  void walk(Memory& memory, std::uintptr_t frame, const Action& action) const;
  template <class Memory>
  std::uintptr_t first_local(Memory& memory, const Position& position) const;
  std::optional<std::vector<Position>> live_positions(const Thread& thread, Pages& pages) const;
  [[nodiscard]] bool has_left(BatchedMemory& memory, const Position& position) const;
  void keep_unchanged(Pages& pages, std::vector<Position>& positions) const;
  template <class Memory>
  std::uint64_t identity(Memory& memory, std::uintptr_t code) const;
  [[nodiscard]] std::uintptr_t main_interpreter(SafeMemory& memory) const;
  [[nodiscard]] std::uintptr_t newest_thread() const;
  template <class Memory>
  [[nodiscard]] bool is_plausible(Memory& memory, const Position& position) const;

  pid_t pid_;
  PythonLayout layout_;
  std::uintptr_t runtime_;
  std::uintptr_t code_type_;
  std::uintptr_t bytes_type_;
  int (*is_initialized_)() = [] { return 1; };
  void* (*own_state_)() = nullptr;
};

}  // namespace utilyze::inspect

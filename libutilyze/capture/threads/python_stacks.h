// Gives the stacks of a process's Python threads their ids.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/core/frame_table.h"
#include "capture/core/hashed_table.h"
#include "capture/pytorch/generated_code.h"
#include "capture/pytorch/module_tree.h"
#include "inspect/python_reader.h"

namespace utilyze::capture {

/// One thread's stacks so far, by their hashes.
using StackCache = HashedTable<StackId>;

/// Thread-safe, but find_interpreter() must not be called by two threads at once.
///
/// A thread that is inside a CUDA call cannot change its frames, and they keep their code objects
/// alive, so it reads them directly to hash them. It does so only once a whole stack has passed the
/// checks of a safe read. All else is read safely: new stacks, and those of other threads.
class PythonStacks {
 public:
  struct Sampled {
    StackId stack = 0;
    bool runs_autograd = false;  ///< Its innermost frame hands over to autograd's engine.
    bool awaits_worker = false;  ///< A DataLoader waits for a batch.
    bool is_worker = false;      ///< It is the process at the other end,
    bool fetches = false;        ///< and is making a batch.
  };

  /// How the name of an interpreter's shared library begins.
  static constexpr const char* kLibraryName = "libpython3";

  explicit PythonStacks(FrameTable& frames)
      : frames_(frames), modules_(frames), generated_(frames) {}

  /// Empty if the process has no interpreter. It takes the loader's lock.
  static std::optional<Result<inspect::PythonReader>> open_interpreter();

  /// Does nothing once an interpreter has been found.
  void find_interpreter();
  /// In its place, for another process. Only sample() may be used then.
  void use(const inspect::PythonReader& other);
  /// To be called before the first stack is taken.
  void leave_out_layers() { reads_layers_ = false; }

  [[nodiscard]] bool is_absent() const { return trust_ == Trust::kNone; }
  [[nodiscard]] bool is_readable() const;

  /// Null unless it is readable.
  [[nodiscard]] const inspect::PythonReader* reader() const {
    return is_readable() ? &*reader_ : nullptr;
  }

  /// Why an interpreter that is there gives no stacks. Empty if there is no such reason.
  [[nodiscard]] std::string problem() const { return trust_ == Trust::kRefused ? problem_ : ""; }

  /// The calling thread's PyThreadState, or 0.
  [[nodiscard]] std::uintptr_t own_state() const {
    return is_readable() ? reader_->own_state() : 0;
  }

  /// The calling thread's frames inside `base`, which is returned if it has none. If `base` is set,
  /// the frames that called autograd's engine are left out.
  StackId own_stack(std::uintptr_t state, StackId base, StackCache& cache);

  /// Of a thread that may be running. A walk that meets frames in flux gives no stack.
  Sampled sample(std::uintptr_t state, StackId base = 0);
  /// A worker's stack begins at its loop, as the frames around that are its parent's.
  Sampled intern(const std::vector<inspect::PythonReader::Position>& positions, StackId base);

 private:
  enum class Trust : std::uint8_t { kNone, kUnchecked, kChecked, kRefused };

  const FrameTable::Known* location_of(const inspect::PythonReader::Position& position);

  FrameTable& frames_;
  ModuleTree modules_;
  GeneratedCode generated_;
  bool reads_layers_ = true;
  std::atomic<std::uintptr_t> module_call_ = 0;  // The code object that calls a module.
  std::uint64_t other_pid_ = 0;                  // Forks have other code at the same addresses.
  std::atomic<Trust> trust_ = Trust::kNone;
  std::string problem_;  // It holds once the trust is kRefused.
  std::optional<inspect::PythonReader> reader_;
};

}  // namespace utilyze::capture

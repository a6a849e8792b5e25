// Looks at all of a process's Python threads: where each is, what it does, and who has the GIL.
// The library uses it on its own process, and `utilyze record` on another.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "capture/threads/python_stacks.h"
#include "capture/threads/thread_log.h"
#include "capture/threads/thread_probe.h"

namespace utilyze::capture {

/// Use it from one thread.
class ThreadWatch {
 public:
  /// What the caller knows at the time of a look.
  struct Hints {
    std::uint64_t launcher = 0;  ///< The thread that launches work.
    StackId worker = 0;          ///< Where a worker is that is making a batch.
  };

  /// `outer_id` translates a thread's id for a process in another pid namespace.
  ThreadWatch(PythonStacks& python, FrameTable& frames, ThreadLog& log,
              std::function<std::uint32_t(std::uint32_t)> outer_id = std::identity())
      : python_(python), frames_(frames), log_(log), outer_id_(std::move(outer_id)) {}

  void look(Time now, const Hints& hints);
  /// Ends the samples, and closes the files. A later look begins anew.
  void rest(Time now);

  /// What the last look found to hold a thread up: the stack of the GIL's holder, or its own while
  /// it collects garbage. 0 if nothing did.
  [[nodiscard]] StackId hold_up_of(std::uint64_t thread) const;
  /// The stack at which a thread last waited for a DataLoader's workers.
  [[nodiscard]] StackId loader_stack() const { return loader_stack_; }
  [[nodiscard]] bool watches(std::uint64_t thread) const { return watched_.contains(thread); }

  /// The name that the kernel has for it.
  static std::string native_name(pid_t pid, std::uint64_t thread);

 private:
  using Reader = inspect::PythonReader;

  struct Watched {
    Reader::Thread python;
    Reader::Pages pages;
    ThreadProbe probe{};
    ThreadProbe::Reading reading{};
    PythonStacks::Sampled sampled{};
    Time sampled_at = 0;
    StackId hold_up = 0;
    std::string name{};
  };

  [[nodiscard]] bool awaits_gil(const ThreadProbe::Reading& reading) const {
    return gil_address_ != 0 && reading.futex - gil_address_ < Reader::Gil::kBytes;
  }
  void list_threads(const Reader& reader, Time now, std::uint64_t launcher);
  [[nodiscard]] bool may_have_moved(const Watched& thread, const Reader::Gil& gil,
                                    const ThreadProbe::Reading& reading, Time now) const;
  bool read(const Reader& reader, std::uint64_t id, Watched& thread, const Reader::Gil& gil,
            Time now);
  StackId with_frame(StackId stack, const std::string& file, std::string_view function);
  void note(std::uint64_t id, Watched& thread, const Watched* holder, const Hints& hints, Time now);

  PythonStacks& python_;
  FrameTable& frames_;
  ThreadLog& log_;
  std::function<std::uint32_t(std::uint32_t)> outer_id_;
  std::map<std::uint64_t, Watched> watched_;
  Time listed_at_ = 0;
  std::uintptr_t gil_address_ = 0;
  std::uintptr_t collecting_flag_ = 0;
  Reader::Gil gil_;               // At the last look.
  std::uintptr_t collector_ = 0;  // The state of the thread that collects garbage.
  StackId loader_stack_ = 0;
};

}  // namespace utilyze::capture

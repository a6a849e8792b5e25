// Looks at the threads of another process, and at the processes that work for it.
#pragma once

#include <list>
#include <map>
#include <set>

#include "base/file.h"
#include "base/pinned.h"
#include "capture/threads/thread_watch.h"

namespace utilyze::outside {

/// The process runs on. If it ends or execs, the looks find nothing. Use it from one thread.
class ProcessWatch : Pinned {
 public:
  /// Children that are among `recorded` have a watch of their own.
  ProcessWatch(std::uint32_t pid, std::set<std::uint32_t> recorded);

  void look(Time now);
  /// Writes what was found since the last call.
  void write(Visitor& out);
  void finish(Time now, Visitor& out);

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// The GPU idles after the process's end, which is not the process's doing.
  [[nodiscard]] Time alive_until(Time now) const { return has_ended_ ? listed_at_ : now; }

 private:
  /// An interpreter, for as long as its process has the same memory.
  struct Interpreter {
    Interpreter(std::uint32_t pid, capture::FrameTable& frames);
    [[nodiscard]] bool is_there() const;

    Result<File> memory;
    Status status;
    capture::PythonStacks stacks;
  };

  struct Child {
    Child(std::uint32_t its_pid, capture::FrameTable& frames)
        : pid(its_pid),
          python(pid, frames),
          pages(static_cast<pid_t>(pid)),
          probe(static_cast<pid_t>(pid), pid) {}

    std::uint32_t pid;
    Interpreter python;
    inspect::PythonReader::Pages pages;
    capture::ThreadProbe probe;
    std::optional<inspect::PythonReader::Thread> thread{};
    bool is_worker = false;
    bool is_named = false;
  };

  struct NativeThread {
    capture::ThreadProbe probe;
    bool has_run = false;
  };

  void list_threads(Time now);
  void list_children(Time now);
  void look_at_native_threads(Time now);
  /// False once it has ended.
  bool look_at(Child& child, Time now);
  void look_at_next(std::list<Child>& children, Time now);
  std::uint32_t outer_id(std::uint32_t inner);

  std::uint32_t pid_;
  std::set<std::uint32_t> recorded_;
  std::string start_time_;
  capture::FrameTable frames_;
  capture::ThreadLog log_;
  Interpreter python_{pid_, frames_};
  capture::ThreadWatch threads_;
  bool is_in_namespace_;
  std::map<std::uint32_t, std::uint32_t> outer_ids_;
  std::map<std::uint32_t, NativeThread> native_;
  // The next to be looked at comes first.
  std::list<Child> workers_;
  std::list<Child> other_children_;
  capture::StackId worker_stack_ = 0;
  Time worker_seen_at_ = 0;
  Time listed_at_ = 0;
  std::uint64_t looks_ = 0;
  bool has_left_python_ = false;
  bool has_ended_ = false;
};

}  // namespace utilyze::outside

// What an interpreter's runtime says of its threads, its GIL and its garbage collector.
#include <algorithm>

#include "inspect/python_reader.h"

namespace utilyze::inspect {
namespace {

constexpr std::size_t kMaxThreads = 1024;
constexpr std::uint64_t kMaxSwitchIntervalUs = 3'600'000'000;

/// Where glibc keeps the kernel's id of a thread, which Python's own state has only from 3.11.
#ifdef __aarch64__
constexpr std::size_t kIdInPthread = 208;
#else
constexpr std::size_t kIdInPthread = 720;
#endif

}  // namespace

// The runtime's offsets for debuggers name its list of interpreters. The main one is the next word.
std::uintptr_t PythonReader::main_interpreter(SafeMemory& memory) const {
  constexpr std::size_t kOffsetOfInterpreters = 40;
  return memory.load<std::uintptr_t>(
      runtime_ + (layout_.minor < 13 ? layout_.main_interpreter
                                     : memory.load<std::size_t>(runtime_ + kOffsetOfInterpreters) +
                                           sizeof(std::uintptr_t)));
}

std::uintptr_t PythonReader::newest_thread() const {
  constexpr std::size_t kOffsetOfThreads = 72;
  SafeMemory memory(pid_);
  return memory.load<std::uintptr_t>(main_interpreter(memory) +
                                     (layout_.minor < 13
                                          ? layout_.newest_thread
                                          : memory.load<std::size_t>(runtime_ + kOffsetOfThreads)));
}

std::uintptr_t PythonReader::collecting_flag() const {
  const std::size_t offset_of_collector = layout_.minor == 13 ? 80 : 88;
  SafeMemory memory(pid_);
  return main_interpreter(memory) +
         (layout_.minor < 13 ? layout_.collecting
                             : memory.load<std::size_t>(runtime_ + offset_of_collector) +
                                   memory.load<std::size_t>(runtime_ + layout_.collecting));
}

std::uintptr_t PythonReader::gil() const {
  SafeMemory memory(pid_);
  const std::uintptr_t address =
      layout_.minor < 12
          ? runtime_ + layout_.threads.gil
          : memory.load<std::uintptr_t>(main_interpreter(memory) + layout_.threads.gil);
  const auto found = memory.load<Gil>(address);
  const bool is_plausible = found.interval_us > 0 && found.interval_us <= kMaxSwitchIntervalUs &&
                            (found.is_locked == 0 || found.is_locked == 1) &&
                            found.last_holder != 0;
  return is_plausible ? address : 0;
}

// In every release, a thread's state begins with the links to its neighbours.
std::vector<PythonReader::Thread> PythonReader::threads() const {
  std::vector<Thread> threads;
  for (std::uintptr_t state = is_running() ? newest_thread() : 0;
       state != 0 && threads.size() < kMaxThreads;) {
    SafeMemory memory(pid_);
    const auto pthread = memory.load<std::uintptr_t>(state + layout_.threads.pthread);
    const auto next = memory.load<std::uintptr_t>(state + sizeof state);
    threads.push_back({state, pthread,
                       memory.load<std::uint32_t>(
                           layout_.minor < 11 ? pthread + kIdInPthread
                                              : state + layout_.threads.pthread + sizeof pthread)});
    state = next;
  }
  std::ranges::reverse(threads);
  return threads;
}

std::vector<std::vector<PythonFrame>> PythonReader::all_threads() const {
  std::vector<std::vector<PythonFrame>> stacks;
  for (const Thread& thread : threads()) {
    Pages pages(pid_);
    std::vector<PythonFrame> stack;
    for (const Position& position : sample(thread, pages, true).value_or(std::vector<Position>())) {
      if (std::optional<PythonFrame> frame = describe(position); frame && frame->line != 0) {
        stack.push_back(std::move(*frame));
      }
    }
    if (!stack.empty() || stacks.empty()) {
      stacks.push_back(std::move(stack));
    }
  }
  return stacks;
}

}  // namespace utilyze::inspect

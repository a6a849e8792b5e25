// Asks /proc what one thread is doing at this instant.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <optional>

#include "base/private_descriptor.h"

namespace utilyze::capture {

/// It stops nothing, and takes a few microseconds.
class ThreadProbe {
 public:
  struct Reading {
    ThreadState state = ThreadState::kUnknown;  ///< Never kWaitingForGil.
    std::uintptr_t futex = 0;                   ///< The lock or condition that it sleeps on.
    std::uint64_t call = 0;  ///< A hash of the system call that it is blocked in, if that is known.
  };

  /// Knows nothing.
  ThreadProbe() = default;
  ThreadProbe(pid_t pid, std::uint32_t thread);

  /// Empty once the thread has ended.
  [[nodiscard]] std::optional<Reading> read() const;

  /// That takes the rights of a debugger. Without them it only tells running from blocked.
  [[nodiscard]] bool sees_calls() const { return sees_calls_; }
  [[nodiscard]] bool is_open() const { return file_.descriptor() >= 0; }

 private:
  PrivateDescriptor file_;
  bool sees_calls_ = false;
};

}  // namespace utilyze::capture

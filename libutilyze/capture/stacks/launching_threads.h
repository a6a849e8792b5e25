// The application's threads that have called the driver, and what is kept for each.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "capture/core/hashed_table.h"
#include "capture/pytorch/operator_sites.h"
#include "capture/stacks/native_stacks.h"
#include "capture/threads/python_stacks.h"

namespace utilyze::capture {

struct LaunchingThread {
  std::uint64_t id = 0;
  bool is_autograd = false;  ///< PyTorch runs backward passes on it.

  // The thread writes these, and others read them.
  std::atomic<std::uintptr_t> python_state = 0;
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<bool> is_in_call = false;

  // The rest is the thread's alone.
  StackCache cache;
  NativeStacks native;
  HashedTable<bool> functions;  ///< Those that it has launched.
  std::uint64_t noted_nodes = 0;
  OperatorSites::History history = 0;
  StackId work_stack = 0;       ///< Of the launch that it is in, or 0.
  bool replayed_graph = false;  ///< Since it last waited.

  /// The call that it is in, if that is timed.
  struct TimedCall {
    Time start = 0;
    StackId stack = 0;  ///< 0 until it is needed.
    bool waits = false;
  } timed;
  std::uint32_t launches = 0;
  TimedLaunch timed_launch;  ///< Its start is 0 unless the thread is in one.

  /// The thread that waits for this one's backward pass, and its state when it was looked at.
  struct BackwardCaller {
    std::shared_ptr<const LaunchingThread> thread;
    std::uint64_t calls = 0;
    StackId stack = 0;
    std::uint64_t retry_at = 0;  ///< If none was found: this thread's number of calls.
  } caller;
};

/// Thread-safe, with a lock that is innermost. There is one per process, and it is never destroyed.
class LaunchingThreads {
 public:
  LaunchingThreads();

  /// The calling thread's entry, which lasts until it ends.
  LaunchingThread& current();

  [[nodiscard]] std::vector<std::shared_ptr<const LaunchingThread>> all() const;

 private:
  static void forget(void* thread);
  LaunchingThread& add();

  // A C++ thread_local would be destroyed before the main thread's last launches.
  pthread_key_t key_{};
  bool has_key_ = false;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<LaunchingThread>> threads_;
};

}  // namespace utilyze::capture

// Adds the operator to the stack of each launch.
//
// Operators are watched only part of the time. In between, a launch gets the operator that was seen
// at its site, which is its stack and its kernel. It gets that operator's sizes too if it and the
// launches before it have the same grids as then, and such grids have always meant the same sizes.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "capture/core/frame_table.h"
#include "capture/core/hashed_table.h"
#include "capture/pytorch/operator_calls.h"
#include "capture/pytorch/watch_budget.h"
#include "nvidia/trace_clock.h"

namespace utilyze::capture {

/// Thread-safe.
class OperatorSites {
 public:
  /// A hash of the sites and grids of one thread's latest 16 launches.
  using History = std::uint64_t;

  /// At most `max_sizes` frames with sizes are made.
  OperatorSites(FrameTable& frames, const nvidia::TraceClock& clock, std::size_t max_sizes)
      : frames_(frames), clock_(clock), sizes_left_(max_sizes) {}

  /// Recording begins or goes on. With `at_any_cost`, the next operators are watched in any case.
  void resume(bool at_any_cost = false);
  /// Outside the recording window, only the capture of a graph is watched.
  void pause() { is_recording_ = false; }
  /// No more launches are seen until resume().
  void rest();
  /// A graph's nodes keep their stacks for all replays, so its capture is always watched.
  void capture_changed(bool began);
  /// The host has waited so long for work that it launched one by one.
  void add_wait(std::uint64_t ns) { waited_ns_ += ns; }

  /// `shape` is empty for a copy or a memset.
  StackId with_operator(StackId stack, const Shape& shape, History& history);

  [[nodiscard]] bool has_too_many_sizes() const { return sizes_left_ == 0; }

  OperatorCalls calls;

 private:
  struct Site {
    std::uint32_t name = 0;     // A hash. 0 if no operator launches here.
    StackId without_sizes = 0;  // As its last watched launch was: a call's first, or a later one.
    bool names_vary = false;
    bool sizes_vary = false;
  };

  struct Sized {
    std::uint64_t call = 0;  // A hash of the name and the inputs.
    StackId stack = 0;
    StackId without_sizes = 0;
    std::uint32_t name = 0;
    bool names_vary = false;
  };

  StackId learn(StackId stack, OperatorCall& call, std::uint64_t site_key, std::uint64_t key);
  StackId recall(StackId stack, std::uint64_t site_key, std::uint64_t key);
  StackId push(StackId stack, const OperatorCall& call, bool with_sizes);
  void decide();

  FrameTable& frames_;
  const nvidia::TraceClock& clock_;
  std::atomic<std::size_t> sizes_left_;
  std::atomic<bool> is_recording_ = false;
  std::atomic<std::uint64_t> waited_ns_ = 0;
  std::mutex mutex_;  // The frame table's and PyTorch's for its callbacks are taken within it.
  HashedTable<Site> sites_;
  HashedTable<Sized> sized_;
  WatchBudget budget_;
  std::uint64_t launches_ = 0;
  int captures_ = 0;
};

}  // namespace utilyze::capture

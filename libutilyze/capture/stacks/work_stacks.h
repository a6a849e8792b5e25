// Keeps the stack of each launch and of each graph node until CUPTI delivers the work's record.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "capture/core/bounded_list.h"
#include "capture/core/frame_table.h"

namespace utilyze::capture {

class WorkStacks {
 public:
  explicit WorkStacks(FrameTable& table) : frames(table) {}

  // For the application's threads.
  void add_call(std::uint32_t correlation, StackId stack);
  /// A node that has a stack keeps it.
  void add_node(std::uint64_t node, StackId stack);
  void copy_node(std::uint64_t node, std::uint64_t original);

  // Under the recorder's lock.
  /// Takes in the calls so far, and writes the frames that they need.
  void catch_up(Visitor& out);
  /// A node that is not known gets the stack of its graph's launch.
  Stack find(std::uint32_t correlation, std::uint64_t node);
  /// CUPTI numbers calls afresh after it was detached.
  void forget_calls() { calls_.clear(); }

  FrameTable& frames;

 private:
  /// 8 MB, and two seconds of launching at the fastest rate. Records take half a second to come.
  static constexpr std::size_t kMaxCalls = 1U << 19U;

  struct Call {
    std::int64_t correlation = 0;
    StackId stack = 0;
  };

  /// A graph's nodes have consecutive ids, so they are kept in pages.
  using Page = std::array<StackId, 32>;

  [[nodiscard]] std::int64_t unwrapped(std::uint32_t correlation) const;
  StackId& node_entry(std::uint64_t node);

  BoundedList<Call, kMaxCalls> new_calls_;
  std::deque<Call> calls_;  // The latest, in order, with ids that do not wrap around.

  std::mutex nodes_mutex_;  // Innermost.
  // When the first map is full, it replaces the second. A page that is used moves to the first.
  std::array<std::unordered_map<std::uint64_t, Page>, 2> pages_;
};

}  // namespace utilyze::capture

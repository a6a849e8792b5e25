// Follows one process through its own code, by the stacks of its launches.
//
// A line that is entered again, while the line that called its function has not been left, lies in
// a loop. Each such line notes when it is entered, and so marks the passes of that loop.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/steps/frame_roles.h"
#include "analysis/steps/recurrence.h"

namespace utilyze::analysis {

/// A frame that some launch's position has, or lies within. They are numbered from 1.
struct PositionFrame {
  std::uint32_t parent = 0;
  StackId stack = 0;
  StackRole role{};
};

class CallTree {
 public:
  /// The lane of a graph's nodes. They have the stacks that captured them, so they move no
  /// position.
  static constexpr std::uint32_t kInGraph = 1U << 16U;

  struct Passes {
    Recurrence entries;
    Recurrence after_updates;  ///< The first entry since each step of an optimiser.
    Recurrence stays;          ///< Entries and exits in turn.
  };

  /// A frame in one lane. A stream's work runs in the order of its launches, so each is a lane.
  struct Node {
    std::uint32_t parent = 0;  ///< 0 is the root of all lanes. It is less than the node's number.
    std::uint32_t depth = 0;
    std::uint32_t lane = 0;
    PositionFrame frame{};
    std::uint64_t entries = 0;
    // Of the launches while it was the position.
    double work = 0;
    double launches = 0;
    double in_model = 0;               ///< Of the launches.
    std::unique_ptr<Passes> passes{};  ///< Null unless it lies in a loop.

    // The state at its last entry.
    std::uint64_t parents_entries = 0;
    std::uint64_t updates = 0;
    std::unique_ptr<std::pair<Moment, Moment>> stay{};  ///< Kept only while it has few entries.
  };

  CallTree() { nodes_.emplace_back(); }

  /// `frame` is the launch's position among `frames`, or 0 if it has none. `now()` gives the
  /// present Moment. Returns the number of intervals that were stored.
  template <class Now>
  std::size_t add(const std::vector<PositionFrame>& frames, std::uint32_t frame, std::uint32_t lane,
                  const StackRole& role, Time kernel_ns, const Now& now) {
    const bool in_graph = lane == kInGraph;
    Cursor& cursor = (in_graph || lane == lane_) && cursor_ != nullptr ? *cursor_ : cursor_of(lane);
    std::size_t stored = 0;
    if (frame != 0 && role.activity != Activity::kBackward &&
        role.activity != Activity::kCompiling) {
      if (updating_at_ != 0 && !role.in_update) {
        ++updates_;
        most_at_a_line_ = std::max(most_at_a_line_, ++updates_at_[std::exchange(updating_at_, 0)]);
      } else if (role.activity == Activity::kOptimiser) {
        updating_at_ = frame;
      }
      stored = in_graph || frame == cursor.frame ? 0 : move(cursor, frames, frame, now());
    }
    if (kernel_ns > 0 && role.activity != Activity::kCompiling &&
        role.activity != Activity::kLoading) {
      Node& node = nodes_[cursor.node];
      node.work += static_cast<double>(kernel_ns);
      work_ += static_cast<double>(kernel_ns);
      ++node.launches;
      node.in_model += role.in_model ? 1 : 0;
    }
    return stored;
  }

  /// The next launch of each lane may lie anywhere in a pass.
  void interrupt();

  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  /// The time of the kernels that neither compile nor load.
  [[nodiscard]] double work() const { return work_; }
  /// The steps that optimisers have made: all of them, and those of the line that made the most.
  [[nodiscard]] std::uint64_t updates() const { return updates_ + (updating_at_ != 0 ? 1 : 0); }
  [[nodiscard]] std::uint64_t most_updates_at_a_line() const { return most_at_a_line_; }
  [[nodiscard]] std::vector<Recurrence*> recurrences();

 private:
  struct Cursor {
    std::uint32_t frame = 0;
    std::uint32_t node = 0;
    std::uint32_t interruptions = 0;
  };

  Cursor& cursor_of(std::uint32_t lane);
  std::uint32_t node_of(const std::vector<PositionFrame>& frames, std::uint32_t frame);
  std::size_t move(Cursor& cursor, const std::vector<PositionFrame>& frames, std::uint32_t frame,
                   const Moment& now);
  std::size_t enter(Node& node, const Moment& now);

  std::deque<Node> nodes_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> numbers_;
  absl::flat_hash_map<std::uint32_t, Cursor> cursors_;  // By lane.
  std::uint32_t lane_ = 0;
  Cursor* cursor_ = nullptr;  // That of `lane_`.
  std::vector<std::uint32_t> path_;
  std::size_t in_loops_ = 0;
  double work_ = 0;
  std::uint64_t updates_ = 0;
  std::uint32_t updating_at_ = 0;  // The frame that called the step which is under way.
  absl::flat_hash_map<std::uint32_t, std::uint64_t> updates_at_;
  std::uint64_t most_at_a_line_ = 0;
  std::uint32_t interruptions_ = 0;
};

}  // namespace utilyze::analysis

#include "analysis/steps/call_tree.h"

#include <ranges>

namespace utilyze::analysis {
namespace {

// A program's own loops lie in few of its outer frames. Beyond these limits, kernels must do.
constexpr std::size_t kMaxNodes = 16'384;
constexpr std::uint32_t kMaxDepth = 200;
constexpr std::size_t kMaxNodesInLoops = 1024;
constexpr std::size_t kMaxLanes = 256;
/// A line that has been entered this often without repeating is unlikely to begin now.
constexpr std::uint64_t kMaxEntriesWithStay = 16;

std::size_t mark(Recurrence& recurrence, const Moment& now) {
  return recurrence.mark(now.launch, [&] { return now; }) ? 1 : 0;
}

}  // namespace

void CallTree::interrupt() {
  ++interruptions_;
  for (Node& node : nodes_) {
    node.updates = updates_;
    node.stay.reset();
  }
}

CallTree::Cursor& CallTree::cursor_of(std::uint32_t lane) {
  lane_ = cursors_.size() < kMaxLanes || cursors_.contains(lane) ? lane : kInGraph;
  cursor_ = &cursors_[lane_];
  return *cursor_;
}

std::uint32_t CallTree::node_of(const std::vector<PositionFrame>& frames, std::uint32_t frame) {
  path_.clear();
  auto known = numbers_.find({lane_, frame});
  while (frame != 0 && known == numbers_.end()) {
    path_.push_back(frame);
    frame = frames[frame].parent;
    known = numbers_.find({lane_, frame});
  }
  std::uint32_t node = frame == 0 ? 0 : known->second;
  for (const std::uint32_t inner : path_ | std::views::reverse) {
    if (nodes_.size() < kMaxNodes && nodes_[node].depth < kMaxDepth) {
      nodes_.push_back({node, nodes_[node].depth + 1, lane_, frames[inner]});
      node = static_cast<std::uint32_t>(nodes_.size() - 1);
    }
    numbers_[{lane_, inner}] = node;
  }
  return node;
}

std::size_t CallTree::enter(Node& node, const Moment& now) {
  const std::uint64_t parents_entries = nodes_[node.parent].entries;
  const bool repeats = node.entries > 0 && node.parents_entries == parents_entries;
  std::size_t stored = 0;
  if (repeats && !node.passes && in_loops_ < kMaxNodesInLoops) {
    ++in_loops_;
    node.passes = std::make_unique<Passes>();
    if (const auto stay = std::move(node.stay)) {
      for (Recurrence* recurrence :
           {&node.passes->entries, &node.passes->after_updates, &node.passes->stays}) {
        mark(*recurrence, stay->first);
      }
      stored += mark(node.passes->stays, stay->second);
    }
  }
  if (node.passes) {
    stored += mark(node.passes->entries, now);
    stored += node.updates != updates_ ? mark(node.passes->after_updates, now) : 0;
    stored += node.passes->stays.marks() % 2 == 0 ? mark(node.passes->stays, now) : 0;
  } else {
    node.stay = node.entries < kMaxEntriesWithStay
                    ? std::make_unique<std::pair<Moment, Moment>>(now, now)
                    : nullptr;
  }
  ++node.entries;
  node.parents_entries = parents_entries;
  node.updates = updates_;
  return stored;
}

std::size_t CallTree::move(Cursor& cursor, const std::vector<PositionFrame>& frames,
                           std::uint32_t frame, const Moment& now) {
  std::uint32_t to = node_of(frames, frame);
  const Cursor last = std::exchange(cursor, {frame, to, interruptions_});
  std::size_t stored = 0;
  path_.clear();
  for (std::uint32_t from = last.node; from != to;) {
    if (Node& left = nodes_[from]; left.depth >= nodes_[to].depth) {
      if (left.passes && left.passes->stays.marks() % 2 == 1) {
        stored += mark(left.passes->stays, now);
      } else if (left.stay) {
        left.stay->second = now;
      }
      from = left.parent;
    } else {
      path_.push_back(std::exchange(to, nodes_[to].parent));
    }
  }
  if (last.interruptions == interruptions_) {
    for (const std::uint32_t node : path_ | std::views::reverse) {
      stored += enter(nodes_[node], now);
    }
  }
  return stored;
}

std::vector<Recurrence*> CallTree::recurrences() {
  std::vector<Recurrence*> all;
  for (const Node& node : nodes_) {
    if (Passes* passes = node.passes.get()) {
      all.insert(all.end(), {&passes->entries, &passes->after_updates, &passes->stays});
    }
  }
  return all;
}

}  // namespace utilyze::analysis

#include "analysis/steps/marked_loops.h"

#include <algorithm>

namespace utilyze::analysis {

namespace {

bool is_decoding(const Loop& loop) {
  return loop.kind == LoopKind::kRequest || loop.kind == LoopKind::kToken;
}

// Only marks around each micro-batch or token leave the loop around them as the main one.
void put_first(Loop marked, std::vector<Loop>& loops) {
  const auto same = std::ranges::find_if(
      loops, [&](const Loop& loop) { return is_same_loop(loop.marks, marked.marks); });
  if (same == loops.end()) {
    std::erase_if(loops, [&](const Loop& loop) {
      const bool holds_marks = loop.kind == LoopKind::kOptimiserStep && marked.marks.marks() > 1 &&
                               2 * loop.marks.marks() <= marked.marks.marks() + 1;
      return loop.marks.source == StepSource::kKernels && !is_decoding(loop) && !holds_marks;
    });
    for (Loop& loop : loops) {
      loop.shares_time = true;
    }
    loops.insert(loops.begin(), marked);
    return;
  }
  for (Loop& loop : loops) {
    loop.outer = loop.outer == same->marks.recurrence ? marked.marks.recurrence : loop.outer;
  }
  const bool is_named = same->kind != LoopKind::kStep && same->kind != LoopKind::kIteration &&
                        same->kind != LoopKind::kRound;
  marked.kind = is_named ? same->kind : marked.kind;
  marked.outer = same->outer;
  marked.shares_time = same->shares_time;
  *same = marked;
  if (same->kind != LoopKind::kMicroBatch && same->kind != LoopKind::kToken) {
    std::swap(same->shares_time, loops.front().shares_time);
    std::rotate(loops.begin(), same, same + 1);
  }
}

}  // namespace

MarkedLoops::MarkedLoops() {
  for (Recurrence* recurrence : recurrences()) {
    recurrence->set_favoured(true);
  }
}

void MarkedLoops::add_step(const Moment& now, Time host_ns) {
  steps_.mark(now.launch, [&] { return now; });
  host_ns_ = host_ns;
}

void MarkedLoops::switch_update(bool in_update, const Moment& now) {
  if (!in_update) {
    after_update_ = now;
    return;
  }
  const Moment start = std::exchange(after_update_, std::nullopt).value_or(now);
  if (updates_.marks() % 2 == 0) {
    pairs_of_updates_.mark(start.launch, [&] { return start; });
  }
  updates_.mark(start.launch, [&] { return start; });
}

// A step takes at least as long as the host is in its range, and as the GPU works for it.
Loop MarkedLoops::steps(const Moment& end) const {
  Loop loop{with_body(candidate_of(steps_, StepSource::kNvtx))};
  Moment last = steps_end_.value_or(end);
  last.time = work_end_;
  if ((loop.last = steps_.tail(last))) {
    loop.last->ns = std::max(loop.last->ns, host_ns_);
  }
  return loop;
}

Loop MarkedLoops::updates(const Moment& end) const {
  const Candidate each = with_body(candidate_of(updates_, StepSource::kFramework));
  const Candidate pairs = with_body(candidate_of(pairs_of_updates_, StepSource::kFramework));
  const bool in_pairs = pairs.whole_count >= 2 && takes_turns(each, pairs);
  Loop loop{in_pairs ? pairs : each, LoopKind::kOptimiserStep};
  loop.last = loop.marks.recurrence->tail(after_update_.value_or(end));
  loop.last_is_whole = after_update_ && (!in_pairs || updates_.marks() % 2 == 0);
  return loop;
}

void MarkedLoops::add_to(std::vector<Loop>& loops, const Moment& end) const {
  const auto is_sure_training = [](const Loop& loop) {
    return loop.kind == LoopKind::kOptimiserStep && loop.marks.source != StepSource::kKernels;
  };
  if (updates_.marks() > 0 && std::ranges::none_of(loops, is_sure_training)) {
    put_first(updates(end), loops);
  }
  if (steps_.marks() == 0) {
    return;
  }
  const Loop marked = steps(end);
  if (steps_.marks() == 1 && !loops.empty()) {
    // A single range may be one of set-up, or a profiler's step that the program never ended.
    const Loop& main = loops.front();
    if (!marked.last || 2 * marked.last->totals.work < end.totals.work ||
        (is_sure_training(main) && main.marks.marks() > 2)) {
      return;
    }
  }
  // With one or two passes, overlaps do not show that the optimiser's steps are the same loop.
  std::erase_if(loops, [&](const Loop& loop) {
    return steps_.marks() <= 2 && loop.marks.marks() <= 2 * marked.marks.marks();
  });
  put_first(marked, loops);
}

}  // namespace utilyze::analysis

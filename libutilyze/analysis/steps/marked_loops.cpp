#include "analysis/steps/marked_loops.h"

#include <algorithm>

namespace utilyze::analysis {

namespace {

bool is_decoding(const Loop& loop) {
  return loop.kind == LoopKind::kRequest || loop.kind == LoopKind::kToken;
}

// Only marks around each micro-batch, token or batch of an evaluation leave the loop around them as
// the main one.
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
  if (same->kind != LoopKind::kMicroBatch && same->kind != LoopKind::kToken &&
      same->kind != LoopKind::kEvaluation) {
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

std::vector<Recurrence*> MarkedLoops::recurrences() {
  std::vector<Recurrence*> all{&updates_, &pairs_of_updates_};
  for (auto& [name, steps] : steps_) {
    all.push_back(&steps.starts);
  }
  return all;
}

void MarkedLoops::add_step(std::uint32_t name, const Moment& now, Time host_ns) {
  if (latest_ != nullptr && !latest_->end) {
    latest_->end = now;
  }
  latest_ = &steps_[name];
  latest_->starts.set_favoured(true);
  latest_->starts.mark(now.launch, [&] { return now; });
  latest_->host_ns = host_ns;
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
Loop MarkedLoops::loop_of(const Steps& steps, const Moment& end) {
  Loop loop{with_body(candidate_of(steps.starts, StepSource::kNvtx))};
  Moment last = steps.end.value_or(end);
  last.time = steps.work_end;
  loop.last = steps.starts.tail(last);
  if (loop.last) {
    loop.last->ns = std::max(loop.last->ns, steps.host_ns);
  }
  return loop;
}

Loop MarkedLoops::updates(const Moment& end) const {
  const Candidate each = with_body(candidate_of(updates_, StepSource::kFramework));
  const Candidate pairs = with_body(candidate_of(pairs_of_updates_, StepSource::kFramework));
  const bool in_pairs = pairs.whole_count >= 2 && (takes_turns(each, pairs) || alternates(each));
  Loop loop{in_pairs ? pairs : each, LoopKind::kOptimiserStep};
  loop.last = loop.marks.recurrence->tail(after_update_.value_or(end));
  loop.last_is_whole = after_update_ && (!in_pairs || updates_.marks() % 2 == 0);
  return loop;
}

void MarkedLoops::add_to(std::vector<Loop>& loops, const Moment& end) const {
  const auto is_sure_training = [](const Loop& loop) {
    return loop.kind == LoopKind::kOptimiserStep && loop.marks.source != StepSource::kKernels;
  };
  if (updates_.marks() >= (has_update_ranges ? 1 : 3) &&
      std::ranges::none_of(loops, is_sure_training)) {
    const Loop marked = updates(end);
    // A few steps of training may come before the program's real work.
    if (loops.empty() || has_update_ranges ||
        4 * marked.marks.covered_work >= loops.front().marks.covered_work) {
      put_first(marked, loops);
    }
  }
  if (steps_.empty()) {
    return;
  }
  const auto holds_most = [&](const Steps& steps) {
    return 2 * static_cast<double>(steps.work) >= end.totals.work;
  };
  const Steps& steps =
      std::ranges::max_element(steps_, {}, [&](const auto& entry) {
        return static_cast<double>(entry.second.work) * (entry.second.updates ? 3 : 1);
      })->second;
  const Loop marked = loop_of(steps, end);
  const double count = marked.marks.marks();
  const auto is_same = [&](const Loop& loop) { return is_same_loop(loop.marks, marked.marks); };
  // Ranges with little of the work may be around a part of each step. A single one may be of
  // set-up, or a profiler's step that the program never ended.
  if (!loops.empty() && std::ranges::none_of(loops, is_same)) {
    const Loop& main = loops.front();
    const bool is_part = !holds_most(steps) && (count == 1 || count >= 1.5 * main.marks.marks());
    if (is_part || (count == 1 && is_sure_training(main) && main.marks.marks() > 2)) {
      return;
    }
  }
  // With one or two passes, overlaps do not show that the optimiser's steps are the same loop.
  std::erase_if(loops,
                [&](const Loop& loop) { return count <= 2 && loop.marks.marks() <= 2 * count; });
  put_first(marked, loops);
}

}  // namespace utilyze::analysis

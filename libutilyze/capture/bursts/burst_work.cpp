#include "capture/bursts/burst_work.h"

#include <algorithm>
#include <limits>

#include "capture/bursts/whole_steps.h"

namespace utilyze::capture {

void BurstWork::begin(bool cuts) {
  is_open_ = true;
  cuts_ = cuts;
  expects_unfinished_ = false;
  whole_until_.reset();
  outcome_ = {};
}

// Work that was launched before the burst runs on unrecorded, so the pause lasts until the first
// work that is recorded.
void BurstWork::cover(Time start, Time end, Visitor& out) {
  if (outcome_.start == 0) {
    outcome_.start = start;
    if (start > recorded_until_) {
      out.on_pause({recorded_until_, start});
    }
  }
  outcome_.end = std::max(outcome_.end, end);
}

void BurstWork::write_whole_steps(Time closed, Visitor& out) {
  auto& kernels = std::get<std::deque<Kernel>>(kept_);
  Time from = 0;
  Time until = whole_until_.value_or(std::numeric_limits<Time>::max());
  std::ranges::sort(kernels, {}, &Kernel::start);
  std::vector<std::uint64_t> names;
  std::vector<Time> starts;
  for (const Kernel& kernel : kernels) {
    if (kernel.device == kernels.front().device && kernel.start < until) {
      names.push_back(std::hash<std::string_view>()(kernel.shape->name));
      starts.push_back(kernel.start);
    }
  }
  if (const std::vector<std::size_t> steps = step_boundaries(names); !steps.empty()) {
    // CUPTI prepares each kernel at its first launch, which makes the first steps slow.
    const std::size_t first =
        std::min(std::max<std::size_t>(steps.size() / 8, 1), steps.size() - 1 - kMinStepsOfABurst);
    from = starts[steps[first]];
    until = starts[steps.back()];
    outcome_.step_ns = (until - from) / (steps.size() - 1 - first);
  }
  Time first_start = until;
  const auto for_each_kept = [&](const auto& action) {
    std::apply([&](const auto&... kept) { (std::ranges::for_each(kept, action), ...); }, kept_);
  };
  for_each_kept([&](const auto& work) {
    first_start = work.start >= from ? std::min(first_start, work.start) : first_start;
  });
  for_each_kept([&](const auto& work) {
    if (work.start >= from && work.start < until) {
      cover(first_start, work.end, out);
      trace::deliver(out, work);
    }
  });
  outcome_.end = outcome_.step_ns || whole_until_ ? until : std::max(outcome_.end, closed);
  kept_ = {};
}

BurstWork::Outcome BurstWork::end(Time closed, Visitor& out) {
  is_open_ = false;
  if (cuts_) {
    write_whole_steps(closed, out);
  } else {
    outcome_.end = std::max(outcome_.end, closed);
  }
  if (outcome_.start != 0) {
    recorded_until_ = outcome_.end;
  }
  return outcome_;
}

void BurstWork::finish(Time now, Visitor& out) const {
  if (now > recorded_until_) {
    out.on_pause({recorded_until_, now});
  }
}

}  // namespace utilyze::capture

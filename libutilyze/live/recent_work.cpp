#include "live/recent_work.h"

#include <algorithm>

namespace utilyze::live {
namespace {

/// About a second of CPU time.
constexpr std::uint64_t kMaxKernelsInWindow = 4'000'000;

/// Enough to find a loop among others, and for a median that one slow step does not move.
constexpr std::uint64_t kStepsInWindow = 12;
constexpr std::uint64_t kMinStepsToBeCertain = 6;
constexpr Time kWindowGrowth = 6;

/// Finding steps takes one part in this many of a core, on average over kTailLength.
constexpr Time kTimePerCpuTime = 100;
constexpr Time kSurveyPeriod = 300 * kSecond;

/// A Burst record follows its kernels within this time.
constexpr Time kMaxBurstRecordDelay = 3 * kSecond;

bool is_alike(const RecentLoop& one, const RecentLoop& other) {
  const auto [fewer, more] = std::minmax(one.kernel_count, other.kernel_count);
  return one.kind == other.kind && more - fewer <= more / 10;
}

}  // namespace

void RecentWork::update(TraceTail& trace, const Device& device, const Request& request) {
  const std::optional<Window>& newest = trace.newest();
  if (newest && awaits_burst_record(*newest, request.now)) {
    return;
  }
  if (newest && newest->is_burst && window_ && window_->is_burst && window_->end == newest->end &&
      !lacks_names()) {
    return;
  }
  if (!newest || newest->is_burst || (window_ && window_->is_burst)) {
    *this = {};
  }
  window_ = newest;
  if (newest && newest->is_burst) {
    update_burst(trace, device, request);
  } else if (newest) {
    update_kernels(trace, device, request);
    update_steps(trace, device, request);
  }
}

// Kernels that follow a burst are those of the next one, unless they keep coming.
bool RecentWork::awaits_burst_record(const Window& newest, Time now) {
  if (newest.is_burst || !window_ || !window_->is_burst) {
    kernels_came_at_.reset();
    return false;
  }
  kernels_came_at_ = kernels_came_at_.value_or(now);
  return now < *kernels_came_at_ + kMaxBurstRecordDelay;
}

void RecentWork::update_burst(TraceTail& trace, const Device& device, const Request& request) {
  const Window window = trace.shortened(window_->last(kTailLength), kMaxKernelsInWindow);
  kernels_ = trace.follows_burst_from_outside()
                 ? analyse_outside(trace, device, window)
                 : analyse_window(trace, device, window, {window.start > request.shared_until});
  steps_.loops = std::move(kernels_.loops);
}

void RecentWork::update_kernels(TraceTail& trace, const Device& device, const Request& request) {
  if (!request.wants_kernels || !request.has_reached(kernels_due_) ||
      (window_->end == kernels_end_ && !kernels_.lacks_names)) {
    return;
  }
  const Window window = window_->last(std::clamp(request.interval, kMinWindow, kMaxWindow));
  kernels_ =
      analyse_window(trace, device, window,
                     {.with_samples = window.start > request.shared_until, .with_steps = false});
  kernels_due_ = kernels_.lacks_names ? 0 : request.now + kMinWindow;
  kernels_end_ = window.end;
}

// In a window that is shorter than a step, its micro-batches or layers look like the steps. So a
// loop is believed only if names say what it is, or a survey of the whole tail found the same.
bool RecentWork::is_main_loop_certain(Time now) const {
  if (steps_.loops.empty() || steps_.loops.front().count < kMinStepsToBeCertain) {
    return false;
  }
  const RecentLoop& main = steps_.loops.front();
  return main.kind != LoopKind::kStep || main.source == StepSource::kNvtx ||
         (surveyed_ && now < survey_due_ && is_alike(main, *surveyed_));
}

void RecentWork::update_steps(TraceTail& trace, const Device& device, const Request& request) {
  if (!request.has_reached(steps_due_) || (window_->end == steps_end_ && !steps_.lacks_names)) {
    return;
  }
  const Time now = request.now;
  const Time cpu_before = cpu_time();
  const Window all = trace.shortened(window_->last(kTailLength), kMaxKernelsInWindow);
  for (Time length = step_window_; true; length *= kWindowGrowth) {
    const Window window = all.last(length);
    steps_ = analyse_window(trace, device, window, {window.start > request.shared_until});
    if (steps_.lacks_names) {
      return;
    }
    if (window == all) {
      surveyed_ = steps_.loops.empty() ? std::nullopt : std::optional(steps_.loops.front());
      // A young trace may not show its longest loop yet.
      survey_due_ = now + (all == *window_ ? all.length() : kSurveyPeriod);
    }
    if (window == all || is_main_loop_certain(now)) {
      break;
    }
  }
  steps_.kernels = std::vector<RecentKernel>();
  step_window_ = steps_.loops.empty() ? kTailLength : kMinWindow;
  for (const RecentLoop& loop : steps_.loops) {
    step_window_ = std::max(step_window_, kStepsInWindow * std::min(loop.median_ns, kTailLength));
  }
  paid_until_ =
      std::max(paid_until_, now - kTailLength) + kTimePerCpuTime * (cpu_time() - cpu_before);
  steps_due_ = std::max(paid_until_, now + kMinWindow);
  steps_end_ = all.end;
}

}  // namespace utilyze::live

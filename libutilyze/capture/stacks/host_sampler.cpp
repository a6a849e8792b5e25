#include "capture/stacks/host_sampler.h"

#include <algorithm>
#include <utility>

#include "capture/threads/look_pacer.h"

namespace utilyze::capture {
namespace {

// The longer the silence, the rarer the samples: each stands for about 3% of it.
constexpr std::chrono::nanoseconds kMinPeriod = std::chrono::milliseconds(1);
constexpr std::chrono::nanoseconds kMaxPeriod = std::chrono::milliseconds(100);
constexpr std::int64_t kSamplesPerSilence = 32;
/// For one thread in one silence. A thread that stays on one line needs only one.
constexpr std::size_t kMaxSamples = 4096;
/// While several threads launch work in turn, it is not known which of them a gap waits for.
constexpr Time kMinSoleLauncherNs = 20'000'000;

}  // namespace

Status HostSampler::start() {
  worker_ = {};
  last_look_ = 0;
  return worker_.start("utilyze-stacks", [this](const Signal& stop) {
    LookPacer pacer(kShareOfCoreInHost);
    while (!stop.wait(pacer.sleep_for(look()))) {
    }
    look();
    all_.rest(clock_.now());
  });
}

void HostSampler::stop() { worker_.stop(); }

void HostSampler::sample(const LaunchingThread& thread, const Threads& all, Time now) {
  Watched& watched = watched_[thread.id];
  std::vector<HostSample>& samples = watched.samples;
  if (thread.is_autograd || samples.size() >= kMaxSamples) {
    return;
  }
  const PythonStacks::Sampled own = finder_.python.sample(thread.python_state);
  watched.awaits_backward = own.runs_autograd;
  Stack stack = as_stack(own.stack);
  StackId hold_up = all_.hold_up_of(thread.id);
  for (const auto& other : all) {
    if (own.runs_autograd && other->is_autograd && stack == own.stack) {
      stack =
          as_stack(finder_.python.sample(other->python_state, own.stack).stack).value_or(own.stack);
      hold_up = std::max(hold_up, all_.hold_up_of(other->id));
    }
  }
  stack = hold_up != 0 ? hold_up : stack;
  if (!samples.empty() && samples.back().stack == stack && samples.back().end == last_look_) {
    samples.back().end = now;
  } else if (stack) {
    samples.push_back({last_look_, now, stack, thread.id});
  }
}

bool HostSampler::note_calls(const Threads& threads, Time now) {
  bool has_called = false;
  for (const auto& thread : threads) {
    const std::uint64_t calls = thread->calls;
    if (std::exchange(watched_[thread->id].calls, calls) == calls) {
      continue;
    }
    has_called = true;
    if (!thread->is_autograd && launcher_ != thread->id) {
      launcher_since_ = std::exchange(launcher_, thread->id) == 0 ? 0 : now;
    }
    for (auto& [id, watched] : watched_) {
      if (id == thread->id || (thread->is_autograd && watched.awaits_backward)) {
        std::ranges::for_each(std::exchange(watched.samples, {}), report_);
      }
    }
  }
  return has_called;
}

Clock::duration HostSampler::look() {
  const Time now = clock_.now();
  const auto threads = finder_.threads.all();
  const bool is_recording = window_.is_open();
  const bool is_silent =
      !note_calls(threads, now) && is_recording && last_look_ != 0 && now > last_look_;
  if (is_recording) {
    all_.look(now, {.launcher = now - launcher_since_ >= kMinSoleLauncherNs ? launcher_ : 0});
  } else {
    all_.rest(now);
  }
  std::erase_if(watched_, [&](const auto& entry) {
    return std::ranges::find(threads, entry.first, &LaunchingThread::id) == threads.end();
  });
  for (const auto& thread : threads) {
    if (!is_silent) {
      watched_[thread->id].samples.clear();
    } else if (thread->is_in_call) {
      silent_since_ = now;  // The silence that follows a long wait must be sampled closely.
    } else {
      sample(*thread, threads, now);
    }
  }
  // Outside the window, looks also get rarer only by degrees: it often opens just after the start.
  if (last_look_ == 0 || (is_recording && !is_silent)) {
    silent_since_ = now;
  }
  last_look_ = now;
  const std::chrono::nanoseconds silence(now - silent_since_);
  return std::clamp(silence / kSamplesPerSilence, kMinPeriod, kMaxPeriod);
}

}  // namespace utilyze::capture

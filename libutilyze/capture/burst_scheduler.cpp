#include "capture/burst_scheduler.h"

#include "capture/bursts/whole_steps.h"
#include "nvidia/device.h"

namespace utilyze::capture {
namespace {

using std::chrono::nanoseconds;

constexpr std::chrono::milliseconds kRestPoll{100};
constexpr std::chrono::milliseconds kBurstPoll{20};
/// Attaching and taking the counters begin this long before a burst, so that it begins on time.
constexpr Time kLeadNs = 300'000'000;
constexpr Time kFirstBlindBurstNs = 10'000'000'000;
constexpr Time kMaxBlindGapNs = 600'000'000'000;
constexpr std::chrono::seconds kRestFlushPeriod{2};
/// Of the detachments, these are kept for changes and requests.
constexpr double kSpareDetachments = 3;
/// A graph that is first met while kernels are traced keeps CUPTI in, so the look is the longer.
constexpr Time kMinLookNs = 2'000'000'000;
constexpr Time kAgePerPauseOfLooks = 4;
constexpr Time kMaxPauseOfLooksNs = 60'000'000'000;
constexpr std::chrono::seconds kLengthFromOutside{4};

}  // namespace

BurstScheduler::BurstScheduler(const Settings& settings, const ProcessInfo& process,
                               Recorder& recorder, const Tracer& tracer, Controller& controller,
                               std::function<std::uint64_t()> tick)
    : has_tight_budget_(settings.has_tight_budget()),
      recorder_(recorder),
      tracer_(tracer),
      controller_(controller),
      tick_(std::move(tick)),
      plan_(settings.overhead.value_or(1), process.job, wall_ns()),
      next_blind_burst_(created_at_ + kFirstBlindBurstNs) {}

Status BurstScheduler::start() {
  return worker_.start("utilyze-bursts", [this](const Signal& stop) { run(stop); });
}

// A process that only starts CUDA, as a launcher does, should not pay for CUPTI. But the driver
// lists only primary contexts, and NVML watches only the GPUs that a burst has seen, so
// a process that seems idle still gets a burst now and then.
bool BurstScheduler::is_worth_a_burst(Time now) {
  bool is_idle = false;
  if (const Collectors* parts = tracer_.collectors()) {
    const std::optional<double> busy = parts->clocks.usage.busy_pct(now);
    if (busy ? *busy > 0 : parts->contexts.has_seen_any()) {
      return true;
    }
    is_idle = busy.has_value();
  }
  if (now >= next_blind_burst_) {
    next_blind_burst_ = now + std::min(now - created_at_, kMaxBlindGapNs);
    return true;
  }
  return !is_idle && nvidia::has_primary_context(nvidia::load_driver_api());
}

std::optional<BurstCause> BurstScheduler::cause_now(Time now, Time due) {
  // Once the last detachments are all that is left, bursts use them up, and then do without.
  constexpr double kEnough = kSpareDetachments + 1;
  const OnDemand& on_demand = controller_.on_demand();
  const double detachments = on_demand.detachments_left(false) < kEnough
                                 ? kEnough
                                 : on_demand.detachments_left(true).value_or(kEnough);
  const Collectors* parts = tracer_.collectors();
  if (now < next_look_) {
    return std::nullopt;
  }
  if (now + kLeadNs >= due && detachments >= kEnough) {
    return BurstCause::kSchedule;
  }
  if (parts != nullptr && parts->clocks.usage.has_changed() && detachments >= 1 &&
      plan_.allows_extra(now)) {
    return BurstCause::kChange;
  }
  return std::nullopt;
}

void BurstScheduler::run(const Signal& stop) {
  Time due = plan_.next_start(wall_ns() + kLeadNs);
  Clock::time_point flushed = Clock::now();
  while (!stop.wait(kRestPoll) && !tracer_.window.has_ended()) {
    if (Clock::now() - flushed >= kRestFlushPeriod) {
      recorder_.flush();
      tick_();
      flushed = Clock::now();
    }
    const Controller::Turn turn = controller_.try_turn();
    if (!turn) {
      continue;
    }
    const Time now = wall_ns();
    const std::optional<BurstCause> cause = cause_now(now, due);
    const bool bursts =
        cause && tracer_.window.state() == RecordingState::kBetweenBursts && is_worth_a_burst(now);
    if (bursts) {
      // The ranks see a change within about a second of each other.
      burst(*cause, cause == BurstCause::kChange ? plan_.next_extra(now + kLeadNs) : due, stop);
    }
    if (bursts || now + kLeadNs >= due) {
      due = plan_.next_start(wall_ns() + kLeadNs);
    }
  }
}

bool BurstScheduler::await_whole_steps(const Signal& stop) {
  const Clock::time_point began = Clock::now();
  nanoseconds next_look(plan_.min_length());
  while (!stop.wait(kBurstPoll) && !controller_.is_turn_wanted() &&
         tracer_.window.state() == RecordingState::kInBurst) {
    const LaunchWatch& watch = tracer_.collectors()->launch_watch;
    const nanoseconds length = Clock::now() - began;
    if (watch.count() >= LaunchWatch::kEnoughLaunches ||
        (has_tight_budget_ && tracer_.collectors()->has_seen_graph)) {
      return false;
    }
    if (length >= nanoseconds(plan_.max_length())) {
      return watch.count() > 0;
    }
    if (length >= next_look) {
      if (watch.count() == 0 || step_boundaries(watch.launches()).size() > kMinStepsOfABurst + 1) {
        return false;
      }
      next_look = length + length / 8;
    }
  }
  return false;
}

const char* BurstScheduler::why_from_outside(const Signal& stop) {
  const nanoseconds length(std::max(kMinLookNs, 2 * plan_.min_length()));
  return !has_tight_budget_ ? nullptr : controller_.on_demand().look([&](Clock::duration spent) {
    return controller_.on_demand().time_since_first_launch().value_or(spent) >= length ||
           stop.raised() || controller_.is_turn_wanted() ||
           tracer_.window.state() != RecordingState::kBetweenBursts;
  });
}

void BurstScheduler::burst(BurstCause cause, Time start, const Signal& stop) {
  const auto must_yield = [&] { return stop.raised() || controller_.is_turn_wanted(); };
  const auto await = [&](Time time) {
    return poll_until([&] { return wall_ns() >= time || must_yield(); });
  };
  const char* const outside = why_from_outside(stop);
  // A program that was idle may go on with a graph, as a server does at its next request.
  if (has_tight_budget_ && outside == nullptr && controller_.on_demand().has_looked_in_vain()) {
    controller_.on_demand().undo_look();
    next_look_ =
        wall_ns() + std::min((wall_ns() - created_at_) / kAgePerPauseOfLooks, kMaxPauseOfLooksNs);
    return;
  }
  await(start - kLeadNs);
  const Time began = wall_ns();
  const std::uint64_t bytes_before = tick_();
  if (must_yield() || tracer_.window.state() != RecordingState::kBetweenBursts) {
    controller_.on_demand().undo_look();
    return;
  }
  if (outside != nullptr) {
    controller_.on_demand().prepare_outside(outside);
  } else if (!controller_.attach()) {
    plan_.add({.length_ns = plan_.max_length()}, wall_ns());  // It may well fail again.
    return;
  }
  await(start);
  controller_.begin_burst(cause);
  const bool ran_to_its_limit = outside == nullptr && await_whole_steps(stop);
  poll_until(
      [&] {
        return outside == nullptr || must_yield() ||
               tracer_.window.state() != RecordingState::kInBurst;
      },
      kLengthFromOutside, kBurstPoll);
  const Time closed = wall_ns();
  const BurstWork::Outcome outcome = controller_.end_burst(stop.raised());
  tracer_.collectors()->clocks.usage.take_as_usual();
  plan_.add({closed - std::min(std::max(began, start - kLeadNs), closed), outcome.cost_ns,
             tick_() - bytes_before, outcome.step_ns, ran_to_its_limit},
            wall_ns());
}

}  // namespace utilyze::capture

#include "capture/on_demand.h"

#include <algorithm>
#include <cmath>

#include "capture/bursts/burst_plan.h"
#include "capture/core/exit_order.h"
#include "nvidia/device.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// The work that a burst launched may be queued for this long.
constexpr std::chrono::seconds kMaxQueued{5};
constexpr std::chrono::milliseconds kMaxQueuedAtExit{50};
/// Detaching pays if staying attached would take this share of the budget.
constexpr double kWorthDetaching = 0.5;
constexpr double kBudgetOfRequests = 0.01;
/// A kernel that never ends keeps the GPU at 100%, and detaching would wait for it.
constexpr double kMaxBusyToDetach = 98;

}  // namespace

bool OnDemand::prepare() {
  const bool is_first = tracer_.collectors() == nullptr;
  if (!tracer_.load()) {
    return false;
  }
  if (is_first) {
    renew_exit_handler();  // CUDA and CUPTI have registered their own teardown by now.
  }
  Collectors& parts = *tracer_.collectors();
  nvidia::exempt_thread_from_stream_capture(parts.api);
  if (!parts.detacher.disarm()) {
    return false;
  }
  prepared_at_ = tracer_.now();
  const bool was_detached = parts.detacher.detached_at() > rested_at_;
  if (was_detached) {
    // A launch can take a buffer just as a burst ends, which then never comes back.
    parts.lent_buffers.overlook();
  }
  const Status attached = tracer_.attach();
  if (is_first || was_detached) {
    renew_exit_handler();
  }
  if (!attached.ok()) {
    recorder_.failure(source::kActivity, "A burst or a request was not recorded", attached);
    parts.detacher.rule_out();
    tracer_.rest();
    parts.end_burst();
    parts.subscriber.unsubscribe();
    return false;
  }
  tracer_.adopt_contexts();
  return true;
}

std::uint64_t OnDemand::attached_cost_until(Time time) const {
  const Time detached_at = tracer_.collectors()->detacher.detached_at();
  const Time until = detached_at > rested_at_ ? detached_at : std::max(time, rested_at_);
  return std::llround(attached_share_ * static_cast<double>(until - rested_at_));
}

void OnDemand::begin(BurstCause cause) {
  cause_ = cause;
  opened_at_ = tracer_.now();
  attached_cost_ns_ = attached_cost_until(opened_at_);
  recorder_.write(
      [&](Visitor&) { tracer_.collectors()->burst.begin(cause != BurstCause::kRequest); });
}

BurstWork::Outcome OnDemand::end(bool is_exiting) {
  Collectors& parts = *tracer_.collectors();
  BurstWork::Outcome outcome;
  const Time closed = tracer_.now();
  parts.stacks.stop_watching();
  const bool is_drained = parts.activity.await_buffers(is_exiting ? kMaxQueuedAtExit : kMaxQueued);
  if (!is_drained) {
    recorder_.write([&](Visitor&) { parts.burst.expect_unfinished(); });
    parts.activity.abandon_unfinished();
  }
  const auto length = static_cast<double>(std::max<Time>(closed - opened_at_, 1));
  const double held = static_cast<double>(tracer_.now() - prepared_at_) / length;
  recorder_.write([&](Visitor& out) {
    outcome = parts.burst.end(closed, out);
    const CostMeter& cost = outcome.cost;
    outcome.cost_ns = cost.tracing_ns() + CostMeter::kAttachNs +
                      (settings_.counters == CounterMode::kOff ? 0 : TracingCost::kCountersShare) *
                          std::min(cost.busy_ns, length) * held;
    attached_share_ = (parts.kinds.can_stop_kernels() ? cost.attached_ns() : cost.tracing_ns()) /
                      std::max(length, cost.busy_ns);
    const bool has_work = outcome.start != 0;
    out.on_burst({has_work ? outcome.start : opened_at_, has_work ? outcome.end : closed, cause_,
                  static_cast<std::uint64_t>(outcome.cost_ns), attached_cost_ns_});
  });
  rested_at_ = tracer_.now();
  if (!is_exiting) {
    tracer_.adopt_contexts();  // Those that only their launches gave away.
    let_go(outcome.step_ns.has_value(), is_drained);
  }
  recorder_.flush();
  return outcome;
}

std::optional<double> OnDemand::detachments_left(bool by_now) const {
  const std::uint64_t most = settings_.max_leak / Detacher::kLeakBytes;
  const Collectors* parts = tracer_.collectors();
  if (most == 0 || parts == nullptr || parts->detacher.is_ruled_out()) {
    return std::nullopt;
  }
  const Time age = wall_ns() - std::min(created_at_, wall_ns());
  return (by_now ? detachments_by(age, most) : static_cast<double>(most)) -
         static_cast<double>(parts->detacher.count());
}

const char* OnDemand::why_never_detach() const {
  const Collectors& parts = *tracer_.collectors();
  if (parts.has_seen_graph) {
    return "the program uses CUDA graphs";
  }
  if (process_.world_size > 1U || parts.launch_watch.communicates() ||
      parts.contexts.all().size() > 1) {
    return "the program uses several GPUs or contexts, which may wait for each other";
  }
  if (parts.sampled.has_run_in_host()) {
    return "counters were read within the program's own process";
  }
  if (parts.clock.replacements() > 0 || parts.takeover.has_happened()) {
    return "another tool uses it too";
  }
  if (detachments_left(false) < 1.0 && !parts.detacher.is_ruled_out()) {
    return "UTILYZE_DETACH allows no more";
  }
  return nullptr;
}

const char* OnDemand::why_not_detach_now(bool is_steady, bool is_drained) const {
  const std::optional<double> busy = tracer_.collectors()->clocks.usage.busy_pct(tracer_.now());
  const double budget = settings_.overhead.value_or(kBudgetOfRequests);
  if (!is_drained || busy > kMaxBusyToDetach ||
      (is_steady && attached_share_ < kWorthDetaching * budget)) {
    return "the GPU sets the pace, and not the launches";
  }
  return busy ? nullptr : "NVML has not told whether the GPU is ever idle";
}

// Without a subscription graphs go unseen, so once it has been given up, CUPTI stays attached for
// good. A program that detaching has paid for keeps it, and is tried again after its next burst.
void OnDemand::let_go(bool is_steady, bool is_drained) {
  Collectors& parts = *tracer_.collectors();
  const char* const for_good = why_never_detach();
  const char* const reason =
      for_good != nullptr ? for_good : why_not_detach_now(is_steady, is_drained);
  const auto contexts = parts.contexts.all();
  tracer_.rest();
  parts.end_burst();
  if (!parts.kinds.can_stop_kernels()) {
    parts.detacher.rule_out();
    recorder_.notice({source::kRecording, "stays_tracing",
                      "Kernels are traced between recordings too, at the full cost: before 13.0 "
                      "update 1, CUPTI can deadlock if that is switched off.",
                      "Use CUDA 13.0 update 1 or later."});
  } else if ((reason == nullptr || (for_good == nullptr && parts.detacher.count() > 0)) &&
             !parts.detacher.is_ruled_out() && parts.subscriber.watch_graphs().ok() &&
             !parts.activity.is_running()) {
    if (reason == nullptr) {
      parts.detacher.arm({contexts.begin(), contexts.end()});
    }
  } else {
    if (reason != nullptr && !std::exchange(has_said_why_, true)) {
      recorder_.notice({source::kRecording, "stays_attached",
                        std::string("CUPTI stays attached between recordings, because ") + reason +
                            ". That costs a program up to 10% if its launches set the pace."},
                       true);
    }
    parts.detacher.rule_out();
    if (!parts.activity.is_running()) {
      parts.subscriber.unsubscribe();
    }
  }
}

// The cost of the last rest goes into a burst of no length.
void OnDemand::finish() {
  const Time now = tracer_.now();
  if (Collectors* parts = tracer_.collectors()) {
    parts->detacher.rule_out();
    poll_until([&] { return !parts->detacher.is_detaching(); });
    recorder_.write([&](Visitor& out) {
      parts->burst.finish(now, out);
      if (const std::uint64_t cost = attached_cost_until(now); cost > 0) {
        out.on_burst({now, now, BurstCause::kUnknown, 0, cost});
      }
    });
  }
}

}  // namespace utilyze::capture

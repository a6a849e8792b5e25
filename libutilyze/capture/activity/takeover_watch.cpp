#include "capture/activity/takeover_watch.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "nvidia/activity.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

constexpr Time kMillisecond = 1'000'000;

/// A new clock alone may be harmless. It is taken for a takeover once CUPTI has not called us for
/// this long.
constexpr Time kMaxSilence = 1000 * kMillisecond;

/// How long the other tool is given to collect its records after it has disabled the kinds. Kineto
/// first processes its CPU events, which takes longer the longer it ran.
Time grace_after(Time tool_ran) {
  return std::clamp(tool_ran / 10, 20 * kMillisecond, 2000 * kMillisecond);
}

}  // namespace

TakeoverWatch::TakeoverWatch(const Shared& shared, ActivityKinds& kinds, LentBuffers& lent,
                             std::function<Status()> register_buffers)
    : RecordSource(shared),
      kinds_(kinds),
      lent_(lent),
      register_buffers_(std::move(register_buffers)) {}

Status TakeoverWatch::start() {
  clock_.synchronise();  // A tool that came and went between two bursts took nothing from us.
  const std::scoped_lock lock(mutex_);
  known_clock_replacements_ = clock_.replacements();
  owned_since_ = checked_at_ = clock_.now();
  return {};
}

void TakeoverWatch::set_recording(bool on) {
  const std::scoped_lock lock(mutex_);
  if (takeover_) {
    return;
  }
  if (!on) {
    look_for_takeover();  // Once we have disabled the kinds ourselves, that sign is gone.
  } else if (happened_) {
    // The tool may have come and gone again while our kinds were off, which leaves no sign.
    log(LogLevel::kDebug, register_buffers_().message());
  }
}

void TakeoverWatch::poll() {
  clock_.synchronise();
  const std::scoped_lock lock(mutex_);
  if (takeover_) {
    look_for_end(*takeover_);
  } else {
    look_for_takeover();
  }
}

void TakeoverWatch::look_for_takeover() {
  const Time now = clock_.now();
  const std::uint32_t replacements = clock_.replacements();
  const bool clock_changed = std::exchange(known_clock_replacements_, replacements) != replacements;
  const bool kinds_disabled = kinds_.were_disabled_by_another_tool();
  const Time last_check = std::exchange(checked_at_, now);
  if (!clock_changed && !kinds_disabled) {
    return;
  }
  log(LogLevel::kDebug, clock_changed ? "another tool has replaced CUPTI's clock"
                                      : "another tool has disabled kernel records");
  // The buffers that are out go to the other tool, with the records that they already hold.
  const Time gap_start = std::min(
      {std::max(lent_.last_callback(), owned_since_), lent_.oldest().value_or(now), last_check});
  takeover_ = Takeover{.gap_start = gap_start,
                       .tool_start = clock_changed ? last_check : gap_start,
                       .noticed_at = now,
                       .is_certain = kinds_disabled,
                       .tool_end = kinds_disabled ? std::optional(now) : std::nullopt};
  happened_ = yielding_ = true;
  kinds_.suspend();
  nvidia::promise_zeroed_buffers(api_, false);  // The other tool's buffers may not be zeroed.
  if (!kinds_disabled) {
    // CUPTI would go on putting the tool's records into our buffers, which the tool throws away.
    log(LogLevel::kDebug, nvidia::flush_activity(api_, false).message());
  }
}

void TakeoverWatch::look_for_end(Takeover& takeover) {
  const Time now = clock_.now();
  if (!takeover.is_certain && lent_.last_callback() > takeover.noticed_at) {
    log(LogLevel::kDebug, "the buffers are still ours");
    resume();
    return;
  }
  if (takeover.is_certain || now - takeover.noticed_at > kMaxSilence) {
    report_loss(takeover.gap_start, now);
  }
  if (takeover.tool_end) {
    if (now - *takeover.tool_end >= grace_after(*takeover.tool_end - takeover.tool_start)) {
      take_back(takeover);
    }
  } else if (!kinds_.may_be_tracing_kernels()) {
    takeover.is_certain = true;
    takeover.tool_end = now;
  }
}

void TakeoverWatch::take_back(Takeover& takeover) {
  takeover.tool_end.reset();
  if (kinds_.may_be_tracing_kernels()) {
    return;  // The tool has started again.
  }
  // Whatever the tool has not collected yet must go to its callback, and not to ours.
  log(LogLevel::kDebug, nvidia::flush_activity(api_, true).message());
  if (const Status registered = register_buffers_(); !registered.ok()) {
    recorder_.failure(source::kActivity, "Recording could not resume", registered);
    return;
  }
  lent_.write_off();
  owned_since_ = checked_at_ = clock_.now();
  report_loss(takeover.gap_start, owned_since_);
  add_gap(takeover.gap_start, owned_since_);
  log(LogLevel::kDebug, "the other tool has finished, and recording resumes");
  resume();
}

void TakeoverWatch::resume() {
  takeover_.reset();
  yielding_ = false;
  kinds_.resume();
}

void TakeoverWatch::check_last_flush(Time flush_time) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Time> start = takeover_ ? takeover_->gap_start : lent_.oldest();
  if (start && *start < flush_time) {
    happened_ = true;
    report_loss(*start, flush_time);
    add_gap(*start, flush_time);
  }
}

void TakeoverWatch::report_loss(Time start, Time end) {
  if (window_.covers(start, end)) {
    recorder_.mark_incomplete();
    recorder_.notice({source::kActivity, "other_client",
                      "Records are missing: another tool in this process, such as torch.profiler, "
                      "took over CUPTI's buffers. That time counts as not recorded, not as idle.",
                      "For a complete trace, run without the other profiler."});
  }
}

void TakeoverWatch::add_gap(Time start, Time end) {
  if (window_.covers(start, end)) {
    recorder_.write([&](Visitor&) { gap_ = Pause{gap_ ? gap_->start : start, end}; });
  }
}

void TakeoverWatch::close_gap(Time end, Visitor& out) {
  if (const std::optional<Pause> gap = std::exchange(gap_, std::nullopt)) {
    out.on_pause({gap->start, std::max(end, gap->end)});
  }
}

void TakeoverWatch::close_last_gap(Visitor& out) { close_gap(clock_.now(), out); }

}  // namespace utilyze::capture

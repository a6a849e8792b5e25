#include "capture/bursts/detacher.h"

#include "base/log.h"
#include "base/worker.h"
#include "nvidia/device.h"

namespace utilyze::capture {

namespace {

constexpr std::chrono::milliseconds kMaxOtherStreams{500};
/// A capture may have begun before the subscription did, and then only its nodes show it.
constexpr Time kQuietAfterBuildingNs = 2'000'000'000;

}  // namespace

void Detacher::arm(std::vector<CUcontext> contexts) {
  contexts_ = std::move(contexts);
  if (subscriber_.watch_runtime_waits().ok()) {
    state_ = State::kArmed;
  } else {
    rule_out();
    subscriber_.unsubscribe();
  }
}

bool Detacher::disarm() {
  State armed = State::kArmed;
  state_.compare_exchange_strong(armed, State::kIdle);
  return poll_until([this] { return state_ == State::kIdle; });
}

void Detacher::graph_building(int captures) {
  built_at_ = clock_.now();
  if (open_captures_.fetch_add(captures) + captures < 0) {
    ++open_captures_;
  }
}

bool Detacher::may_be_capturing() const {
  return open_captures_ > 0 || clock_.now() < built_at_ + kQuietAfterBuildingNs;
}

void Detacher::wait_returned() {
  if (State armed = State::kArmed; (!is_ruled_out_ && may_be_capturing()) ||
                                   !state_.compare_exchange_strong(armed, State::kDetaching)) {
    return;
  }
  // Work on another stream may be waiting for this very thread, so the wait is left to one of ours.
  const bool is_idle =
      !is_ruled_out_ &&
      run_bounded("utilyze-wait", kMaxOtherStreams, [&api = api_, contexts = contexts_] {
        nvidia::exempt_thread_from_stream_capture(api);
        for (CUcontext context : contexts) {
          nvidia::synchronise_context(api, context);
        }
      });
  if (is_idle && !is_ruled_out_ && may_be_capturing()) {
    state_ = State::kArmed;
    return;
  }
  // A tool that has replaced CUPTI's clock may be using CUPTI now.
  clock_.synchronise();
  subscriber_.unsubscribe();
  if (is_idle && !is_ruled_out_ && clock_.replacements() == 0 && api_.cuptiFinalize().ok()) {
    ++count_;
    detached_at_ = clock_.now();
    log(LogLevel::kDebug, "CUPTI is detached");
  } else {
    rule_out();
  }
  state_ = State::kIdle;
}

}  // namespace utilyze::capture

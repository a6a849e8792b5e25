#include "capture/core/launch_hooks.h"

#include <algorithm>

namespace utilyze::capture {

Status LaunchHooks::set_enabled(const nvidia::LaunchListener& hook, bool enabled) {
  bool any_enabled = false;
  for (Entry& entry : entries_) {
    if (entry.hook == &hook) {
      entry.enabled = enabled;
    }
    any_enabled = any_enabled || entry.enabled;
  }
  if (any_enabled != watching_launches_) {
    UTILYZE_TRY(subscriber_.watch_launches(any_enabled));
    watching_launches_ = any_enabled;
  }
  return {};
}

Status LaunchHooks::enable(const nvidia::LaunchListener& hook, Extras extras) {
  const std::scoped_lock lock(mutex_);
  UTILYZE_TRY(set_enabled(hook, true));
  if (extras.stream_capture) {
    UTILYZE_TRY(subscriber_.watch_stream_capture());
  }
  if (extras.graphs) {
    UTILYZE_TRY(subscriber_.watch_graphs());
  }
  if (extras.host) {
    UTILYZE_TRY(subscriber_.watch_host());
  }
  return extras.transfers ? subscriber_.watch_transfers() : Status();
}

void LaunchHooks::overhear(const nvidia::LaunchListener& hook) {
  std::ranges::find(entries_, &hook, &Entry::hook)->overhears = true;
}

Status LaunchHooks::disable(const nvidia::LaunchListener& hook) {
  const std::scoped_lock lock(mutex_);
  return set_enabled(hook, false);
}

}  // namespace utilyze::capture

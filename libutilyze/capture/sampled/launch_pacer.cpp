#include "capture/sampled/launch_pacer.h"

#include <optional>
#include <thread>
#include <utility>

namespace utilyze::capture {
namespace {

using namespace std::chrono_literals;

/// Shorter launches leave CUPTI gaps enough, and are never delayed.
constexpr Clock::duration kLongLaunch = 30us;
/// Long enough for CUPTI's thread to wake and take the lock, which it then keeps until it is done.
constexpr Clock::duration kPause = 50us;
/// Starvation that has occurred once tends to come back, and pacing is what hides it.
constexpr Clock::duration kKeepWatching = 2s;

thread_local std::optional<Clock::time_point> t_launch_began;
thread_local Clock::duration t_last_launch{};

}  // namespace

void LaunchPacer::update(Clock::time_point now) {
  const bool starved = is_starved_();
  starved_ = starved;
  if (starved) {
    last_starved_ = now;
  }
  const bool watch = starved || (watching_ && now - last_starved_ < kKeepWatching);
  if (watch != watching_.exchange(watch)) {
    watch_(watch);
  }
}

void LaunchPacer::rest() {
  if (watching_.exchange(false)) {
    watch_(false);
  }
}

void LaunchPacer::launch_starting(const nvidia::Launch& /*launch*/) {
  if (std::exchange(t_last_launch, {}) >= kLongLaunch && starved_) {
    std::this_thread::sleep_for(kPause);
  }
  t_launch_began = Clock::now();
}

void LaunchPacer::launch_returned(bool /*succeeded*/) {
  if (const auto began = std::exchange(t_launch_began, std::nullopt)) {
    t_last_launch = Clock::now() - *began;
  }
}

}  // namespace utilyze::capture

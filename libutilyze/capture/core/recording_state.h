// Whether and why the library records, as a function of everything that has a say in it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "settings/settings.h"

namespace utilyze::capture {

enum class RecordingState : std::uint8_t {
  kStarting,
  kDelayed,        ///< UTILYZE_DELAY has not passed.
  kStopped,        ///< The application has stopped recording, or has yet to start it.
  kStandingBy,     ///< UTILYZE_START=request.
  kBetweenBursts,  ///< A scheduled burst may begin.
  kEnded,          ///< For good: at the duration, the size cap or a full disk.

  // In these, the window is open.
  kContinuous,
  kForRequest,
  kForBlock,
  kInBurst,
  kEndingBurst,  ///< The application has stopped recording, and the burst has yet to notice.
};

constexpr bool is_recording(RecordingState state) { return state >= RecordingState::kContinuous; }

/// What can keep recording on, whatever the delay and the application say.
enum class Holder : std::uint8_t { kRequest, kBlock, kBurst };

struct Demands {
  [[nodiscard]] int holds_of(Holder holder) const { return holds.at(static_cast<int>(holder)); }

  bool is_delayed = false;
  bool is_stopped = false;
  bool has_ended = false;
  std::array<std::atomic<int>, 3> holds{};  ///< By Holder.
};

inline RecordingState state_of(const Demands& demands, const Settings& settings) {
  using enum RecordingState;
  const bool is_wanted = !demands.is_delayed && !demands.is_stopped;
  if (demands.has_ended) {
    return kEnded;
  }
  if (is_wanted && !settings.is_on_demand()) {
    return kContinuous;
  }
  if (demands.holds_of(Holder::kRequest) > 0) {
    return kForRequest;
  }
  if (demands.holds_of(Holder::kBlock) > 0) {
    return kForBlock;
  }
  if (demands.holds_of(Holder::kBurst) > 0) {
    return is_wanted ? kInBurst : kEndingBurst;
  }
  if (is_wanted) {
    return settings.has_bursts() ? kBetweenBursts : kStandingBy;
  }
  return demands.is_delayed ? kDelayed : kStopped;
}

}  // namespace utilyze::capture

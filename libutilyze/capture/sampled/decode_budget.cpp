#include "capture/sampled/decode_budget.h"

#include <algorithm>

namespace utilyze::capture {
namespace {

/// With the credit, the start-up and the other threads, that makes under 15% over a minute.
constexpr double kShareOfACore = 0.115;
constexpr std::chrono::milliseconds kMaxWithoutUnits{4500};

}  // namespace

DecodeBudget::Seconds DecodeBudget::credit(Clock::time_point now) const {
  return std::min<Seconds>(credit_ + kShareOfACore * (now - spent_at_), kMaxCredit);
}

bool DecodeBudget::allows_units(Clock::time_point now) const {
  return credit(now) > Seconds() || now - units_at_ >= kMaxWithoutUnits;
}

void DecodeBudget::spend(Clock::duration cpu, bool had_units, Clock::time_point now) {
  credit_ = std::max<Seconds>(credit(now) - cpu, -kMaxCredit);
  spent_at_ = now;
  units_at_ = had_units ? now : units_at_;
}

}  // namespace utilyze::capture

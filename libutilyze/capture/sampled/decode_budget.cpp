#include "capture/sampled/decode_budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace utilyze::capture {
namespace {

/// With the credit, the start-up and the other threads, that makes under 15% over a minute.
constexpr double kShareOfACore = 0.115;
constexpr std::chrono::milliseconds kMaxWithoutUnits{4500};
constexpr std::chrono::milliseconds kLeastOfANewLoad{350};
/// A benchmark warms a kernel up before it times it.
constexpr std::chrono::seconds kLeastOfANewKernel{2};
constexpr std::size_t kMaxLoads = 1024;

/// By square roots, so that 1% differs from idle as 100% does from 81%.
bool are_alike(const Load& one, const Load& other) {
  const auto root = [](double pct) { return std::sqrt(std::fmax(pct, 0.0)); };
  return std::ranges::equal(one, other,
                            [&](double a, double b) { return std::abs(root(a) - root(b)) < 1; });
}

}  // namespace

DecodeBudget::Seconds DecodeBudget::credit(Clock::time_point now) const {
  return std::min<Seconds>(credit_ + kShareOfACore * (now - spent_at_), kMaxCredit);
}

bool DecodeBudget::allows_units(Clock::time_point now) const {
  return credit(now) > Seconds() || now < new_load_until_ || now - units_at_ >= kMaxWithoutUnits;
}

void DecodeBudget::note_kernels(std::uint64_t news, Clock::time_point now) {
  if (std::exchange(kernel_news_, news) != news) {
    new_load_until_ = now + kLeastOfANewKernel;
  }
}

void DecodeBudget::spend(Clock::duration cpu, bool had_units, const Load& load,
                         Clock::time_point now) {
  credit_ = std::max<Seconds>(credit(now) - cpu, -kMaxCredit);
  spent_at_ = now;
  units_at_ = had_units ? now : units_at_;
  if (!load.empty() && loads_.size() < kMaxLoads &&
      std::ranges::none_of(loads_, [&](const Load& known) { return are_alike(known, load); })) {
    loads_.push_back(load);
    new_load_until_ = std::max(new_load_until_, now + kLeastOfANewLoad);
  }
}

}  // namespace utilyze::capture

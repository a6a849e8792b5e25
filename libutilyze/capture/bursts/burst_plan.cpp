#include "capture/bursts/burst_plan.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/hash.h"

namespace utilyze::capture {
namespace {

constexpr double kSecondNs = 1e9;
constexpr unsigned kFinestLevel = 28;  // Instants lie in slots of 2^28 ns, a quarter of a second.
constexpr unsigned kCoarsestLevel = 48;

/// The cost is an estimate, so only this share of the budget is planned with.
constexpr double kPlannedShare = 0.5;
// For each unit of the budget: the share of the time in bursts, and 7 MB an hour for 1%.
constexpr double kMaxDuty = 5;
constexpr double kBytesPerNs = 7e6 / 3600e9 / 0.01;
/// A job may begin this far ahead of its disk's budget, since its names are written only once.
constexpr double kDiskCreditNs = 300 * kSecondNs;
constexpr double kExtraCreditNs = 60 * kSecondNs;
constexpr Time kMinGapNs = 3'000'000'000;

constexpr Time kFirstLengthNs = 1'000'000'000;
constexpr Time kMinLengthNs = 200'000'000;
constexpr Time kMaxLengthNs = 64'000'000'000;
constexpr std::size_t kStepsRemembered = 8;
/// Three whole steps, one to warm up, and the part of one.
constexpr Time kStepsWanted = 5;

}  // namespace

Time next_instant(Time now, double spacing_ns, std::uint64_t seed) {
  const auto level = static_cast<unsigned>(std::clamp<double>(
      std::ceil(std::log2(std::max(spacing_ns, 1.0))), kFinestLevel, kCoarsestLevel));
  for (std::uint64_t block = now >> level;; ++block) {
    std::uint64_t slot = block;
    for (unsigned halved = level; halved > 0; --halved) {
      slot = 2 * slot + (mixed(mixed(seed, halved), slot) >> 63U);
    }
    if (slot > now) {
      return slot;
    }
  }
}

BurstPlan::BurstPlan(double budget, std::string_view job, Time now)
    : budget_(budget),
      seed_(std::hash<std::string_view>()(job)),
      paid_until_(static_cast<double>(now)),
      disk_paid_until_(paid_until_ - kDiskCreditNs),
      last_end_(now) {}

void BurstPlan::add(const Spent& spent, Time now) {
  const auto time = static_cast<double>(now);
  const double price =
      std::max(static_cast<double>(spent.length_ns) / kMaxDuty, spent.cost_ns / kPlannedShare) /
      budget_;
  const double disk_price = static_cast<double>(spent.bytes) / kBytesPerNs / budget_;
  paid_until_ = std::max(paid_until_, time - price) + price;
  disk_paid_until_ = std::max(disk_paid_until_, time - kDiskCreditNs) + disk_price;
  spacing_ns_ = std::max({price, paid_until_ - time, disk_paid_until_ - time});
  last_end_ = now;
  if (spent.step_ns) {
    step_ns_.push_back(*spent.step_ns);
    if (step_ns_.size() > kStepsRemembered) {
      step_ns_.pop_front();
    }
  } else if (spent.ran_to_its_limit) {
    max_length_ = std::min(2 * max_length_, kMaxLengthNs);
  }
}

Time BurstPlan::next_extra(Time now) const { return next_instant(now, kSecondNs, seed_); }

bool BurstPlan::allows_extra(Time now) const {
  return now >= last_end_ + kMinGapNs &&
         std::max(paid_until_, disk_paid_until_) <= static_cast<double>(now) + kExtraCreditNs;
}

// A burst that is shorter than a step may take a layer for one, so the longest step counts.
Time BurstPlan::min_length() const {
  return step_ns_.empty()
             ? kFirstLengthNs
             : std::clamp(kStepsWanted * std::ranges::max(step_ns_), kMinLengthNs, max_length_);
}

double detachments_by(Time age_ns, std::uint64_t most) {
  constexpr double kShareAtOnce = 0.25;
  constexpr double kMinuteNs = 60 * kSecondNs;
  constexpr double kMinutesOfAMonth = 30 * 24 * 60;
  const double lived =
      std::log1p(static_cast<double>(age_ns) / kMinuteNs) / std::log1p(kMinutesOfAMonth);
  return static_cast<double>(most) * std::min(kShareAtOnce + (1 - kShareAtOnce) * lived, 1.0);
}

}  // namespace utilyze::capture

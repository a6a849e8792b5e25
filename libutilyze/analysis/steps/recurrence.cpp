#include "analysis/steps/recurrence.h"

#include <algorithm>
#include <array>
#include <functional>

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxLongest = 256;

}  // namespace

void Totals::add(const Totals& other, double factor) {
  using T = Totals;
  constexpr std::array kParts{&T::work,           &T::busy,
                              &T::kernels,        &T::compute,
                              &T::idle,           &T::long_idle,
                              &T::long_gaps,      &T::avoidable_short,
                              &T::tracing,        &T::tracing_idle,
                              &T::short_gaps,     &T::compiling,
                              &T::paused,         &T::missing,
                              &T::sampled,        &T::sm_active,
                              &T::tensor_sampled, &T::tensor_mhz,
                              &T::metered,        &T::energy,
                              &T::flops,          &T::estimated_flops,
                              &T::products,       &T::unknown_products};
  static_assert(kParts.size() * sizeof(double) == sizeof(Totals));
  for (const auto part : kParts) {
    this->*part += factor * other.*part;
  }
}

Interval Recurrence::until(const Moment& end, std::uint64_t number) const {
  Interval interval{number,
                    opened_.time,
                    opened_.launch,
                    end.time - std::min(opened_.time, end.time),
                    end.launch - opened_.launch,
                    end.totals,
                    end.mix.since(opened_.mix),
                    end.interruptions != opened_.interruptions,
                    end.replays == opened_.replays + 1 ? end.graph : 0};
  interval.totals.add(opened_.totals, -1);
  return interval;
}

bool Recurrence::note(const Moment& now) {
  if (marks_ == 1) {
    first_ = std::make_shared<const Moment>(now);
  }
  const bool kept = open_ && is_sampled(marks_ - 1);
  if (kept) {
    intervals_.push_back(until(now, marks_ - 1));
  } else if (open_) {
    leave_out(until(now, marks_ - 1));
  }
  open_ = favoured_ || is_sampled(marks_);
  opened_ = now;
  return kept;
}

void Recurrence::leave_out(const Interval& interval) {
  if (!favoured_ || interval.is_interrupted ||
      (longest_.size() == kMaxLongest && interval.ns <= longest_.front().ns)) {
    return;
  }
  longest_.push_back(interval);
  std::ranges::push_heap(longest_, std::greater(), &Interval::ns);
  if (longest_.size() > kMaxLongest) {
    std::ranges::pop_heap(longest_, std::greater(), &Interval::ns);
    longest_.pop_back();
  }
}

void Recurrence::doubt_first_mark() {
  if (marks_ == 1) {
    opened_.interruptions = 0;  // The recording had been interrupted by then.
  } else if (!intervals_.empty() && intervals_.front().number == 1) {
    intervals_.front().is_interrupted = true;
  }
}

void Recurrence::thin(std::size_t most) {
  while (intervals_.size() > most) {
    threshold_ /= 2;
    std::erase_if(intervals_, [this](const Interval& interval) {
      if (is_sampled(interval.number)) {
        return false;
      }
      leave_out(interval);
      return true;
    });
  }
  if (intervals_.capacity() > 4 * most) {
    intervals_.shrink_to_fit();
  }
}

std::optional<Interval> Recurrence::tail(const Moment& end) const {
  return open_ ? std::optional(until(end, marks_)) : std::nullopt;
}

}  // namespace utilyze::analysis

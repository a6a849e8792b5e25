#include "analysis/steps/kernel_history.h"

#include <algorithm>
#include <bit>

namespace utilyze::analysis {

unsigned KernelHistory::class_of(std::uint64_t absence) {
  return std::min<unsigned>(64 - std::countl_zero(absence), kClasses - 1);
}

std::size_t KernelHistory::classify(std::uint64_t launch) {
  if (last_launch_ == kNever) {
    return 0;
  }
  last_absence_ = launch - last_launch_;
  last_class_ = class_of(last_absence_);
  Absences& alike = absences_[last_class_];
  const std::size_t stored = alike.longest == 0 ? split_at(last_class_) : 0;
  alike.shortest = std::min(alike.shortest, last_absence_);
  alike.longest = std::max(alike.longest, last_absence_);
  return stored;
}

std::size_t KernelHistory::split_at(unsigned absence) {
  const auto longer = std::ranges::upper_bound(tracks, absence, {}, &Track::max_class);
  Track copy{absence, longer->recurrence};
  const std::size_t stored = tracks.insert(longer, std::move(copy))->recurrence.intervals().size();
  if (first_is_doubtful_) {
    tracks[1].recurrence.doubt_first_mark();  // Those above it are copies of doubted ones.
  }
  return stored;
}

bool KernelHistory::stands_apart(std::size_t track) const {
  if (track == 0 || track + 1 == tracks.size()) {
    return track == 0;
  }
  return 2 * absences_[tracks[track].max_class].shortest >=
         3 * absences_[tracks[track - 1].max_class].longest;
}

}  // namespace utilyze::analysis

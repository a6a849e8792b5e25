// When each kernel of one process came back after an absence.
//
// A kernel that runs once a step marks the steps with every launch. One that runs in every layer
// marks them too, with the launch that ends its longest absence. So each kernel has a Recurrence
// for each length of absence, in powers of two of other launches, and some of those will be a
// program's loops.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "analysis/steps/recurrence.h"

namespace utilyze::analysis {

class KernelHistory {
 public:
  /// The launches that follow an absence of at least the class above the previous track's.
  struct Track {
    unsigned max_class = 0;
    Recurrence recurrence{};
  };

  /// Returns the number of intervals that were stored.
  template <class Now>
  std::size_t add(std::uint64_t launch, const Now& now) {
    const bool is_as_before = launch - last_launch_ == last_absence_ && last_launch_ != kNever;
    const std::size_t stored = is_as_before ? 0 : classify(launch);
    return stored + mark(launch, last_class_, now);
  }

  /// As add(), for a kernel's first launch since the recording resumed with launch `resumed_at`. It
  /// marks only the tracks for which the absence since then is long enough.
  template <class Now>
  std::size_t resume(std::uint64_t launch, std::uint64_t resumed_at, const Now& now) {
    first_is_doubtful_ = first_is_doubtful_ || last_launch_ == kNever;
    last_absence_ = 0;
    return mark(launch, class_of(launch - resumed_at + 1), now);
  }

  [[nodiscard]] bool has_run_since(std::uint64_t launch) const {
    return last_launch_ != kNever && last_launch_ >= launch;
  }

  /// Whether a track's absences are clearly longer than those that it leaves out. If not, it only
  /// cuts one spread of absences in two.
  [[nodiscard]] bool stands_apart(std::size_t track) const;

  KernelMix mix;                            ///< Of one launch.
  std::uint32_t subject = 0;                ///< That of its first launch.
  std::optional<std::uint32_t> first_size;  ///< As in WorkRole.
  bool has_one_size = true;
  std::vector<Track> tracks{{kClasses}};  ///< By ascending class.

 private:
  static constexpr unsigned kClasses = 32;

  struct Absences {
    std::uint64_t shortest = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t longest = 0;
  };

  static constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

  /// Marks the tracks up to that of `absence_class`.
  template <class Now>
  std::size_t mark(std::uint64_t launch, unsigned absence_class, const Now& now) {
    last_launch_ = launch;
    std::size_t stored = 0;
    for (Track& track : tracks) {
      stored += track.recurrence.mark(launch, now) ? 1 : 0;
      if (track.max_class >= absence_class) {
        break;
      }
    }
    return stored;
  }

  static unsigned class_of(std::uint64_t absence);
  /// Notes the absence that this launch ends. Returns the number of intervals that were stored.
  std::size_t classify(std::uint64_t launch);
  /// Until a class first occurs, its track is the same as the next longer one's.
  std::size_t split_at(unsigned absence);

  std::uint64_t last_launch_ = kNever;
  std::uint64_t last_absence_ = 0;
  unsigned last_class_ = kClasses;  // A first launch belongs to every track.
  bool first_is_doubtful_ = false;
  std::array<Absences, kClasses> absences_{};
};

}  // namespace utilyze::analysis

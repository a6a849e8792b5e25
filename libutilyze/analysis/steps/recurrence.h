// The times at which something recurs, as the intervals between them, in bounded memory.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/steps/kernel_mix.h"
#include "analysis/time/totals.h"

namespace utilyze::analysis {

struct Moment {
  Time time = 0;
  std::uint64_t launch = 0;  ///< The number of kernels before it.
  Totals totals{};
  KernelMix mix{};
  std::uint32_t interruptions = 0;  ///< Before it.
  std::uint32_t graph = 0;          ///< The last that was replayed before it.
  std::uint32_t replays = 0;
};

struct Interval {
  std::uint64_t number = 0;  ///< From 1.
  Time start = 0;
  std::uint64_t first_launch = 0;
  std::uint64_t ns = 0;
  std::uint64_t launches = 0;
  Totals totals{};
  KernelMix mix{};
  bool is_interrupted = false;  ///< Launches are missing from it, or it may not begin at a mark.
  std::uint32_t graph = 0;      ///< The one that it replays, if it has a single replay.
};

/// It keeps every interval until it is thinned, and from then on an even sample of them.
class Recurrence {
 public:
  /// `now()` gives the present Moment, and is called only if an interval is kept. Returns whether
  /// one was.
  template <class Now>
  bool mark(std::uint64_t launch, const Now& now) {
    last_launch_ = launch;
    second_launch_ = ++marks_ == 2 ? launch : second_launch_;
    return (marks_ == 1 || open_ || favoured_ || is_sampled(marks_)) && note(now());
  }

  /// The first mark may be none, as what came before it was not recorded.
  void doubt_first_mark();

  /// Keeps at most `most` intervals.
  void thin(std::size_t most);

  /// A favoured recurrence also keeps its longest intervals, whether or not they are in the sample.
  void set_favoured(bool favoured) { favoured_ = favoured; }
  [[nodiscard]] bool favoured() const { return favoured_; }

  [[nodiscard]] std::uint64_t marks() const { return marks_; }
  /// Whether launches were missing before its last mark that was noted.
  [[nodiscard]] bool was_interrupted() const { return opened_.interruptions > 0; }
  /// All 0 without a mark.
  [[nodiscard]] const Moment& first() const {
    static constexpr Moment kNone;
    return first_ ? *first_ : kNone;
  }
  [[nodiscard]] std::uint64_t second_launch() const { return second_launch_; }
  [[nodiscard]] std::uint64_t last_launch() const { return last_launch_; }
  [[nodiscard]] const std::vector<Interval>& intervals() const { return intervals_; }
  [[nodiscard]] bool is_complete() const { return intervals_.size() + 1 == marks_; }
  /// The longest of those that are not in intervals().
  [[nodiscard]] const std::vector<Interval>& longest_left_out() const { return longest_; }

  /// From the last mark until `end`, if that mark was noted.
  [[nodiscard]] std::optional<Interval> tail(const Moment& end) const;

 private:
  /// Multiples of the golden ratio spread evenly, and fall in step with no period of the program's.
  [[nodiscard]] bool is_sampled(std::uint64_t number) const {
    return number * 0x9e3779b97f4a7c15U <= threshold_;
  }
  [[nodiscard]] Interval until(const Moment& end, std::uint64_t number) const;
  bool note(const Moment& now);
  void leave_out(const Interval& interval);

  std::uint64_t marks_ = 0;
  std::uint64_t second_launch_ = 0;
  std::uint64_t last_launch_ = 0;
  std::uint64_t threshold_ = std::numeric_limits<std::uint64_t>::max();
  bool open_ = false;  // `opened_` is the last mark.
  bool favoured_ = false;
  std::shared_ptr<const Moment> first_;  // Copies of a recurrence are many.
  Moment opened_;
  std::vector<Interval> intervals_;
  std::vector<Interval> longest_;  // A heap, with the shortest on top.
};

}  // namespace utilyze::analysis

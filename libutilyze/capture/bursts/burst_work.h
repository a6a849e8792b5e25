// The kernels, copies and memsets of the burst that is under way, and the pauses around it.
#pragma once

#include <utilyze/records.h>

#include <deque>
#include <optional>
#include <tuple>

#include "capture/bursts/cost_meter.h"
#include "trace/schema.h"

namespace utilyze::capture {

/// A short burst that began and ended within a step would give some kernels too large a share. So
/// its work is kept until the end, and then cut to whole steps. Use it under the recorder's lock.
class BurstWork {
 public:
  struct Outcome {
    Time start = 0;  ///< Of what was written; 0 if nothing was.
    Time end = 0;
    std::optional<Time> step_ns{};
    CostMeter cost{};
    double cost_ns = 0;  ///< The estimate for the whole burst, with attaching and the counters.
  };

  /// `now` is when the first pause begins.
  explicit BurstWork(Time now) : recorded_until_(now) {}

  /// Without `cuts`, work goes straight into the trace.
  void begin(bool cuts);

  template <class Record>
  void add(const Record& record, Visitor& out) {
    const bool is_timed = record.start != 0 && record.end >= record.start;
    if (!is_open_ || (!is_timed && expects_unfinished_)) {
      return;
    }
    if constexpr (std::is_same_v<Record, Kernel>) {
      if (is_timed) {
        outcome_.cost.add(record);
      }
    }
    if (cuts_ && is_timed) {
      keep(record);
      return;
    }
    if (is_timed) {
      cover(record.start, record.end, out);
    }
    trace::deliver(out, record);
  }

  /// Work without times is from now on what was still running, and no loss.
  void expect_unfinished() { expects_unfinished_ = cuts_; }

  /// `closed` is when recording was switched off.
  Outcome end(Time closed, Visitor& out);

  /// Writes the last pause.
  void finish(Time now, Visitor& out) const;

 private:
  static constexpr std::size_t kMaxKept = 200'000;

  template <class Record>
  void keep(const Record& record) {
    auto& kept = std::get<std::deque<Record>>(kept_);
    if (kept.size() < kMaxKept) {
      kept.push_back(record);
    } else {
      whole_until_ = std::min(whole_until_.value_or(record.start), record.start);
    }
  }

  void cover(Time start, Time end, Visitor& out);
  void write_whole_steps(Time closed, Visitor& out);

  Time recorded_until_;
  bool is_open_ = false;
  bool cuts_ = false;
  bool expects_unfinished_ = false;
  std::optional<Time> whole_until_;  // Later work found no room.
  Outcome outcome_;
  std::tuple<std::deque<Kernel>, std::deque<Copy>, std::deque<Memset>> kept_;
};

}  // namespace utilyze::capture

// The tracks of a Perfetto trace by name. They take events in any order.
#pragma once

#include "analysis/overview/second_pass.h"
#include "render/export/perfetto_stream.h"

namespace utilyze::render {

class PerfettoTracks {
 public:
  explicit PerfettoTracks(PerfettoStream& stream) : stream_(stream) {}

  /// A slice without valid times is left out.
  void slice(TrackId group, const std::string& track, Time start, Time end,
             PerfettoStream::Details details, bool nests = false) {
    if (analysis::has_times(start, end)) {
      latest_ = std::max(latest_, end);
      slices_.push({start, end, &row(group, track, nests), std::move(details)});
    }
  }

  /// A value that was measured from `start` to `end`.
  void sample(TrackId group, std::string_view name, Time start, Time end, double value) {
    latest_ = std::max(latest_, end);
    samples_.push({start, end, &counter(group, name), value});
  }

  /// A value at one instant.
  void reading(TrackId group, std::string_view name, Time time, double value) {
    stream_.value(counter(group, name).track, time, value);
  }

  /// Writes what starts before `horizon`.
  void advance(Time horizon) {
    slices_.take_before(horizon, [&](const Slice& next) {
      next.row->add(stream_, next.start, next.end, next.details);
    });
    samples_.take_before(horizon, [&](const Value& next) {
      mark_unknown(*next.counter, next.start);
      stream_.value(next.counter->track, next.start, next.value);
      next.counter->known_until = std::max(next.counter->known_until, next.end);
    });
  }

  void finish() {
    for (auto& [key, one] : counters_) {
      mark_unknown(one, latest_);
    }
  }

 private:
  struct Counter {
    TrackId group = 0;
    TrackId track = 0;
    std::string name;
    Time known_until = 0;
    TrackId gaps = 0;
  };
  struct Slice {
    Time start = 0;
    Time end = 0;
    SliceRow* row = nullptr;
    PerfettoStream::Details details;

    [[nodiscard]] std::pair<Time, Time> order() const { return {start, ~end}; }
  };
  struct Value {
    Time start = 0;
    Time end = 0;
    Counter* counter = nullptr;
    double value = 0;

    [[nodiscard]] std::pair<Time, Time> order() const { return {start, end}; }
  };

  SliceRow& row(TrackId group, const std::string& name, bool nests) {
    return rows_.try_emplace({group, name}, group, name, nests).first->second;
  }

  Counter& counter(TrackId group, std::string_view name) {
    Counter& entry = counters_[{group, std::string(name)}];
    if (entry.track == 0) {
      entry = {group, stream_.add_track(group, name, TrackKind::kCounter), std::string(name)};
    }
    return entry;
  }

  /// Perfetto has no value for "unknown", and draws a counter's last value on through a gap.
  void mark_unknown(Counter& one, Time until) {
    if (one.known_until != 0 && until > one.known_until) {
      one.gaps = one.gaps == 0 ? stream_.add_track(one.group, "Not sampled") : one.gaps;
      stream_.slice(one.gaps, one.known_until, until, stream_.common_name(one.name + " unknown"));
    }
  }

  PerfettoStream& stream_;
  std::map<std::pair<TrackId, std::string>, SliceRow> rows_;
  std::map<std::pair<TrackId, std::string>, Counter> counters_;
  analysis::TimeQueue<Slice> slices_;
  analysis::TimeQueue<Value> samples_;
  Time latest_ = 0;
};

}  // namespace utilyze::render

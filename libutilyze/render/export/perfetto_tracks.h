// The tracks of a Perfetto trace by name. They take events in any order.
#pragma once

#include <queue>
#include <vector>

#include "analysis/overview/second_pass.h"
#include "render/export/perfetto_stream.h"

namespace utilyze::render {

class PerfettoTracks {
 public:
  explicit PerfettoTracks(PerfettoStream& stream) : stream_(stream) {}

  /// A slice without valid times is left out. Slices should be shown as nested only where that has
  /// a meaning, as for NVTX ranges.
  void slice(TrackId group, const std::string& track, Time start, Time end,
             PerfettoStream::Details details, bool nests = false) {
    if (analysis::has_times(start, end)) {
      latest_ = std::max(latest_, end);
      slices_.push(
          {start, end, &*rows_.try_emplace({group, track}).first, nests, std::move(details)});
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
    slices_.take_before(horizon, [&](const Slice& next) { write(next); });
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
  using Name = std::pair<TrackId, std::string>;  // A group, and a name within it.
  using Spare = std::pair<Time, TrackId>;        // A track, and when its last slice ends.

  /// Slices that may overlap in any way. Those that Perfetto could not have on one track go to
  /// further tracks of the same name, which it shows as one.
  struct Row {
    TrackId main = 0;
    std::vector<Time> open;  // The ends of the slices that are open on the main track.
    std::priority_queue<Spare, std::vector<Spare>, std::greater<>> spares;
  };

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
    std::pair<const Name, Row>* row = nullptr;
    bool nests = false;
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

  /// In order of start, and of slices that start together the longest first.
  void write(const Slice& slice) {
    auto& [name, row] = *slice.row;
    while (!row.open.empty() && row.open.back() <= slice.start) {
      row.open.pop_back();
    }
    if (row.open.empty() || (slice.nests && slice.end <= row.open.back())) {
      row.main = row.main == 0 ? stream_.add_track(name.first, name.second) : row.main;
      row.open.push_back(slice.end);
      stream_.slice(row.main, slice.start, slice.end, slice.details);
      return;
    }
    if (row.spares.empty() || row.spares.top().first > slice.start) {
      row.spares.emplace(0, stream_.add_track(name.first, name.second));
    }
    const TrackId track = row.spares.top().second;
    row.spares.pop();
    row.spares.emplace(slice.end, track);
    stream_.slice(track, slice.start, slice.end, slice.details);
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
  std::map<Name, Row> rows_;
  std::map<Name, Counter> counters_;
  analysis::TimeQueue<Slice> slices_;
  analysis::TimeQueue<Value> samples_;
  Time latest_ = 0;
};

}  // namespace utilyze::render

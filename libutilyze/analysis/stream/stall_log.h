// Counts one device's PC samples by kernel, as far as a selection allows.
#pragma once

#include <utilyze/records.h>

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/stream/stall_places.h"
#include "profile/profile.h"

namespace utilyze::analysis {

/// A record cannot be cut finer than its stretch of time. So under a selection it counts only if
/// every launch of its kernel within that stretch is selected.
class StallLog {
 public:
  explicit StallLog(bool has_selection) : has_selection_(has_selection) {}

  void add(const Stall& record, const StallPlace& place);

  /// Only under a selection, in order of their starts. `kernel` must outlive the log.
  void add_launch(std::string_view kernel, Time start, Time end, bool selected);

  /// Adds the counts to `profile`. If some had to be left out, it returns why.
  std::optional<NoticeRow> finish(Profile& profile) const;

 private:
  using Stretch = std::pair<Time, Time>;
  struct Launches {
    std::vector<Stretch> selected;  // Both ascending, with close neighbours merged.
    std::vector<Stretch> others;
  };

  bool has_selection_;
  std::map<Stretch, StallsByName> stretches_;  // Without a selection, all are in one.
  std::map<std::string_view, Launches> launches_;
  std::size_t bytes_ = 0;
};

}  // namespace utilyze::analysis

// With programmatic dependent launch, a kernel starts while its predecessor on the stream still
// runs, and waits for it. That wait is the predecessor's time, so the kernel is charged from its
// end.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <utilyze/records.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "analysis/common/durations.h"

namespace utilyze::analysis {

class EarlyStarts {
 public:
  /// Feed it kernels in order of their starts. `stream` tells a process's streams from all others.
  void add(std::uint32_t stream, Time start, Time end, std::uint32_t subject) {
    if (last_end_ == nullptr || stream != last_stream_) {
      last_stream_ = stream;
      last_end_ = &stream_ends_[stream];
    }
    // A kernel that ends before its predecessor does cannot have waited for it.
    if (start < *last_end_ && *last_end_ < end) {
      Early& early = by_subject_[subject];
      early.recorded.add(end - start);
      early.charged.add(end - *last_end_);
    }
    *last_end_ = std::max(*last_end_, end);
  }

  /// Returns `all` of a subject's durations without their waits, or nothing if none of them waited.
  [[nodiscard]] std::optional<Durations> charged(std::uint32_t subject,
                                                 const Durations& all) const {
    const auto found = by_subject_.find(subject);
    if (found == by_subject_.end() || all.count() == 0) {
      return std::nullopt;
    }
    Durations durations = all.without(found->second.recorded);
    durations.merge(found->second.charged);
    return durations;
  }

 private:
  struct Early {
    Durations recorded;
    Durations charged;
  };

  absl::flat_hash_map<std::uint32_t, Time> stream_ends_;
  std::uint32_t last_stream_ = 0;
  Time* last_end_ = nullptr;
  absl::flat_hash_map<std::uint32_t, Early> by_subject_;
};

}  // namespace utilyze::analysis

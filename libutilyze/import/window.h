// Takes a stretch of time out of a trace.
#pragma once

#include <utilyze/reader.h>

#include <type_traits>

#include "import/common/record_handler.h"
#include "trace/losses.h"
#include "trace/schema.h"

namespace utilyze::import {

/// A clock reading holds until the next one, which comes within this time.
inline constexpr Time kMaxClockAge = 2'000'000'000;

/// Both times are part of it.
struct Window {
  Time start = 0;
  Time end = 0;
  bool is_whole = false;  ///< Nothing of it is missing, even if the trace is cut off.
  /// The window ends where a growing trace does, so work belongs to it by its end, not its start.
  bool is_live = false;

  template <class Record>
  [[nodiscard]] bool keeps(const Record& record) const {
    if constexpr (std::is_same_v<Record, Loss>) {
      return !is_whole || record.kind != loss::kCutOff;
    } else if constexpr (kIsOneOf<Record, Allocation, UmAllocation, UmFree>) {
      return record.start <= end;
    } else if constexpr (kIsOneOf<Record, Range, Pause, Burst>) {
      const bool must_start_within = is_live && std::is_same_v<Record, Range>;
      return record.start < end && (must_start_within ? record.start >= start : record.end > start);
    } else if constexpr (std::is_same_v<Record, Stall>) {
      return record.start >= start && record.end <= end;
    } else if constexpr (trace::Timed<Record>) {
      // Work without a time may be the window's, and so must count as lost.
      return is_live ? record.start != 0 && keeps_live(record)
                     : record.start == 0 || (record.start >= start && record.start <= end);
    } else {
      return true;
    }
  }

 private:
  template <class Record>
  [[nodiscard]] bool keeps_live(const Record& record) const {
    if constexpr (requires { record.end; }) {
      // A sample that began earlier would hold the activity of work that was left out.
      return record.end > start && record.end <= end &&
             (!std::is_same_v<Record, Sample> || record.start >= start);
    } else if constexpr (std::is_same_v<Record, ClockReading>) {
      return record.start + kMaxClockAge > start && record.start <= end;
    } else {
      return record.start >= start && record.start < end;
    }
  }
};

/// A trace of what starts within the window, what spans it, what was allocated before it, and all
/// records that have no time. It reads only the chunks that can hold those.
TraceReader cut_to(const Window& window, TraceReader whole);

}  // namespace utilyze::import

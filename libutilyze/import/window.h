// Takes a stretch of time out of a trace.
#pragma once

#include <utilyze/reader.h>

namespace utilyze::import {

/// Both times are part of it.
struct Window {
  Time start = 0;
  Time end = 0;
  bool is_whole = false;  ///< Nothing of it is missing, even if the trace is cut off.
};

/// A trace of what starts within the window, what spans it, what was allocated before it, and all
/// records that have no time. It reads only the chunks that can hold those.
TraceReader cut_to(const Window& window, TraceReader whole);

}  // namespace utilyze::import

// Finds the files of another process's trace. They are reached through /proc, so they may be in a
// container, and an open one may be renamed or deleted.
#pragma once

#include <optional>
#include <string>

#include "live/trace_file.h"

namespace utilyze::live {

struct FoundTrace {
  TraceFile file;
  std::string path;  ///< The name under which the process writes each segment.
};

/// Looks among the files that the process has open for writing, and goes by their content. With
/// `previous`, only a later segment will do, or another trace that is under way.
Result<FoundTrace> find_trace(std::uint32_t pid, const TraceFile* previous);

/// The segment before `later`, unless it has been deleted or is cut off.
std::optional<TraceFile> find_segment_before(const TraceFile& later, std::uint32_t pid,
                                             const std::string& path);

/// Whether both are segments of one trace, and `later` is the next.
bool comes_right_after(const TraceFile& later, const TraceFile& earlier);

}  // namespace utilyze::live

// Finds the files of another process's trace. They are reached through /proc, so they may be in a
// container, and an open one may be renamed or deleted.
#pragma once

#include <optional>
#include <string>

#include "import/tail.h"

namespace utilyze::live {

struct FoundTrace {
  import::TailFile file;
  std::string path;  ///< The name under which the process writes each segment.
};

/// Looks among the files that the process has open for writing, and goes by their content. With
/// `previous`, only a later segment will do, or another trace that is under way.
Result<FoundTrace> find_trace(std::uint32_t pid, const import::TailFile* previous);

/// The segment before `later`, unless it has been deleted or is cut off.
std::optional<import::TailFile> find_segment_before(const import::TailFile& later,
                                                    std::uint32_t pid, const std::string& path);

/// Whether both are segments of one trace, and `later` is the next.
bool comes_right_after(const import::TailFile& later, const import::TailFile& earlier);

}  // namespace utilyze::live

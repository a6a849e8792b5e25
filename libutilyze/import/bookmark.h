// A bookmark lists the chunks of a growing trace that still matter, so that the next process to
// read it need not go through the others. It is only a hint: what does not fit the trace is
// ignored.
#pragma once

#include <string>
#include <vector>

#include "trace/growing_file.h"

namespace utilyze::import {

/// The chunks of a newly opened file that are bookmarked, and all that were written after them.
std::vector<trace::ChunkLocation> read_on(trace::GrowingFile& file, const std::string& bookmark);

/// For those of read_on()'s chunks that matter from that time on. The bookmarks of several files
/// can be joined.
std::string bookmark_of(const trace::GrowingFile& file,
                        const std::vector<trace::ChunkLocation>& chunks, Time from);

}  // namespace utilyze::import

// Reads the files that one process wrote one after another as one trace, without copying them.
#pragma once

#include <utilyze/reader.h>

#include <string>
#include <vector>

namespace utilyze::import {

/// `pauses` are the times between the parts of which nothing is known. `name` appears in errors.
Result<TraceReader> join_readers(std::vector<TraceReader> parts, const std::vector<Pause>& pauses,
                                 const std::string& name);

}  // namespace utilyze::import

// A binary trace that is written to memory and then read back.
#pragma once

#include <utilyze/reader.h>

#include <string>

#include "base/file.h"
#include "base/pinned.h"
#include "trace/writer.h"

namespace utilyze::import {

/// A file that has no name and lives in memory.
Result<File> make_memory_file();

/// Takes about 4 bytes a kernel.
class MemoryTrace : Pinned {
 public:
  MemoryTrace();

  Visitor& records() { return writer_.records(); }

  /// Ends the trace and returns its file, or the first failure to write it.
  Result<File> finish();

  /// Ends the trace and opens it. `name` appears in error messages.
  Result<TraceReader> read_back(const std::string& name);

 private:
  Result<File> file_;
  Status written_;
  trace::Writer writer_;
};

}  // namespace utilyze::import

// Opens whatever a user calls a trace. Content decides what a file is, never its name.
#pragma once

#include <utilyze/reader.h>

#include <string>
#include <vector>

namespace utilyze::import {

struct Input {
  std::string path;
  TraceReader reader;
};

/// Anything but a plain binary trace is first converted to one in memory, at about 4 bytes a
/// kernel, which gives every format the binary reader's time order.
Result<TraceReader> open_input(const std::string& path);

/// Opens files, and the traces directly inside directories, each once. What else lies in a
/// directory is passed over with a line in `warnings`.
Result<std::vector<Input>> open_inputs(const std::vector<std::string>& paths,
                                       std::vector<std::string>& warnings);

}  // namespace utilyze::import

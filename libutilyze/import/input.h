// Opens one file that a user calls a trace. Its content decides what it is.
#pragma once

#include <utilyze/reader.h>

#include <cstddef>
#include <string>
#include <variant>

namespace utilyze::import {

inline constexpr std::string_view kSummaryMagic{"\x89UTS\r\n\x1a\n", 8};

struct Input {
  std::string path;
  TraceReader reader;
};

/// Anything but a plain binary trace is first converted to one in memory, which gives every format
/// the binary reader's time order. Fails with kNotATrace if the file is of another kind.
Result<TraceReader> open_input(const std::string& path);

/// As open_input(), but with `accept_report` a saved JSON report or baseline gives its text.
Result<std::variant<TraceReader, std::string>> open_any(const std::string& path,
                                                        bool accept_report);

/// All of a file or pipe, gzipped or not. It fails if that is more than `max_bytes`.
Result<std::string> read_text(const std::string& path, std::size_t max_bytes);

}  // namespace utilyze::import

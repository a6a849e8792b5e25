// A file as the importers and the analysis see it.
#pragma once

#include <stdexcept>

#include "analysis/analyzer.h"
#include "findings/findings.h"
#include "import/input.h"
#include "support/recorded.h"

namespace utilyze::test {

inline TraceReader reader_of(const std::string& path) {
  Result<TraceReader> reader = import::open_input(path);
  if (!reader.ok()) {
    throw std::runtime_error(reader.status().message());
  }
  return std::move(*reader);
}

inline Recorded imported(const std::string& path) {
  TraceReader reader = reader_of(path);
  return Recorded(reader);
}

inline std::string error_of(const std::string& path) {
  return import::open_input(path).status().message();
}

inline Report report_of(const std::vector<std::string>& paths) {
  std::deque<TraceReader> readers;
  std::vector<analysis::NamedReader> named;
  named.reserve(paths.size());
  for (const std::string& path : paths) {
    named.push_back({path, &readers.emplace_back(reader_of(path))});
  }
  return with_findings(analysis::analyze(named));
}

}  // namespace utilyze::test

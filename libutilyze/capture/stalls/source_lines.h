// Finds the source lines of sampled instructions, in the modules that were built with them.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "nvidia/counters/pc_sampler.h"

namespace utilyze::capture {

class SourceLines {
 public:
  explicit SourceLines(const nvidia::Api& api) : api_(api) {}

  /// For any thread. False if the module has lines, but there is no more room to keep it.
  bool add_module(std::string_view cubin);

  /// For one thread at a time. Looking a line up is slow: without `may_search`, the result is empty
  /// if that would be needed.
  std::optional<nvidia::CodeLine> find(const nvidia::Instruction& instruction, bool may_search);

 private:
  const nvidia::Api& api_;
  std::map<nvidia::Instruction, nvidia::CodeLine> known_;

  std::mutex mutex_;                              // Innermost.
  std::map<std::uint64_t, std::string> modules_;  // Never changed or removed.
  std::size_t bytes_ = 0;
};

}  // namespace utilyze::capture

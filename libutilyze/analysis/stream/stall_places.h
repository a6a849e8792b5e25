// Chooses the line to which a trace's PC samples are charged, among the calls that lead to them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <utilyze/records.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "analysis/stacks/trace_frames.h"
#include "profile/stalls.h"
#include "report/code_owner.h"

namespace utilyze::analysis {

struct StallPlace {
  std::string_view file{};  ///< Empty without line information.
  std::uint32_t line = 0;
  /// The inlined function that the line calls, or else its file. Empty for the line's own code.
  std::string_view callee{};
  SourceVersion version{};
};

class StallPlaces {
 public:
  StallPlaces(const TraceFrames& frames, const CodeOwner& owner) : frames_(frames), owner_(owner) {}

  /// The innermost line of the user's, or else the kernel's own. It is valid until the next call,
  /// and for no longer than the record.
  StallPlace of(const Stall& record);

 private:
  struct Choice {
    InlinedFrame frame{};
    std::string callee{};
  };

  [[nodiscard]] Choice choose(std::uint32_t stack) const;

  const TraceFrames& frames_;
  const CodeOwner& owner_;
  absl::flat_hash_map<std::uint32_t, Choice> choices_;  // By stack.
  Time first_start_ = std::numeric_limits<Time>::max();
};

}  // namespace utilyze::analysis

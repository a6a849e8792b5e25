// Why another process's memory cannot be read, and what would allow it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace utilyze::outside {

struct Refusal {
  std::string cause;  ///< A clause.
  std::string fix;
};

/// What keeps this process from reading those of its user that it did not start. Empty if nothing
/// is known to.
std::optional<Refusal> general_refusal();

/// For a process whose memory could not be read.
Refusal refusal_of(std::uint32_t pid);

}  // namespace utilyze::outside

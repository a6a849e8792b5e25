// What `utilyze doctor` finds out about a machine. Each check tries the real thing where it can.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace utilyze::live {

/// A warning is something that limits what can be measured, but is no fault of the set-up.
enum class Verdict : std::uint8_t { kOk, kWarning, kFailed, kSkipped };

constexpr auto enum_names(Verdict /*tag*/) {
  return std::to_array<std::string_view>({"ok", "warning", "failed", "skipped"});
}

struct Check {
  Verdict verdict = Verdict::kOk;
  std::string message;
  std::string fix{};           ///< Never empty for a warning or a failure.
  std::string_view subject{};  ///< Scripts depend on these names.
  std::optional<std::uint32_t> gpu{};
};

std::vector<Check> run_checks();

/// One line of ASCII.
std::string as_json(const std::vector<Check>& checks);

}  // namespace utilyze::live

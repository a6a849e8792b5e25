// The parts of a file's name that tell its run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace utilyze {

/// The id of a `utilyze run` in a file's or directory's name, such as "20260301-120000-583920".
/// Empty if there is none.
inline std::string stamp_in(std::string_view name) {
  constexpr std::string_view kPattern = ".00000000-000000-000000";
  const auto found = std::ranges::search(name, kPattern, [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  });
  return found.empty() ? "" : std::string(found.begin() + 1, found.end());
}

/// The ids of a restarted program's runs begin with this many digits in common.
inline constexpr std::size_t kFamilyDigits = 8;

/// What a finished segment has in its name, such as "0123456789abcdef.000007".
inline std::string segment_tag(std::string_view run, std::uint32_t index) {
  constexpr std::size_t kIndexDigits = 6;
  std::string digits = std::to_string(index);
  digits.insert(0, kIndexDigits - std::min(digits.size(), kIndexDigits), '0');
  return std::string(run) + "." + digits;
}

}  // namespace utilyze

// The values of options that are more than a number. Each gives nothing for text that it cannot
// read.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace utilyze::commands {

/// Digits alone, in the given base; a hexadecimal number may begin with 0x.
std::optional<std::uint64_t> parse_whole(std::string_view text, int base = 10);

/// A number with a unit, from ns to h, or 0.
std::optional<std::uint64_t> parse_nanoseconds(std::string_view text);

/// A number of 0 or more, with or without a percent sign.
std::optional<double> parse_percent(std::string_view text);

/// "5", "5-10", or "5-" for all from the fifth on.
std::optional<std::pair<std::uint64_t, std::uint64_t>> parse_steps(std::string_view text);

}  // namespace utilyze::commands

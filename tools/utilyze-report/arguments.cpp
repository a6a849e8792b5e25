#include "utilyze-report/arguments.h"

#include <charconv>
#include <cmath>
#include <map>

namespace utilyze::commands {
namespace {

/// A number of 0 or more, times its unit.
std::optional<double> parse_amount(std::string_view text,
                                   const std::map<std::string_view, double>& units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find({end, text.end()});
  if (error != std::errc() || unit == units.end() || std::isnan(number) || number < 0 ||
      number * unit->second > 0x1p62) {
    return std::nullopt;
  }
  return number * unit->second;
}

}  // namespace

std::optional<std::uint64_t> parse_whole(std::string_view text, int base) {
  text.remove_prefix(base == 16 && (text.starts_with("0x") || text.starts_with("0X")) ? 2 : 0);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> parse_nanoseconds(std::string_view text) {
  const std::optional<double> amount = parse_amount(text == "0" ? "0s" : text, {{"ns", 1},
                                                                                {"us", 1e3},
                                                                                {"µs", 1e3},
                                                                                {"ms", 1e6},
                                                                                {"s", 1e9},
                                                                                {"m", 60e9},
                                                                                {"min", 60e9},
                                                                                {"h", 3600e9}});
  return amount ? std::optional<std::uint64_t>(std::llround(*amount)) : std::nullopt;
}

std::optional<double> parse_percent(std::string_view text) {
  return parse_amount(text, {{"", 1}, {"%", 1}});
}

}  // namespace utilyze::commands

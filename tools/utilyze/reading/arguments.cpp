#include "utilyze/reading/arguments.h"

#include <absl/strings/ascii.h>

#include <limits>

#include "base/numbers.h"

namespace utilyze::commands {

std::optional<std::uint64_t> parse_whole(std::string_view text, int base) {
  text.remove_prefix(base == 16 && (text.starts_with("0x") || text.starts_with("0X")) ? 2 : 0);
  return utilyze::parse_whole<std::uint64_t>(text, base);
}

std::optional<std::uint64_t> parse_nanoseconds(std::string_view text) {
  const std::optional<double> amount =
      utilyze::parse_nanoseconds(absl::AsciiStrToLower(std::string(text)));
  return amount ? std::optional<std::uint64_t>(std::llround(*amount)) : std::nullopt;
}

std::optional<std::pair<std::uint64_t, std::uint64_t>> parse_steps(std::string_view text) {
  const auto number_in = [](std::string_view part) {
    return parse_whole(std::string(absl::StripAsciiWhitespace(std::string(part))));
  };
  const std::size_t dash = text.find('-');
  const std::optional<std::uint64_t> first = number_in(text.substr(0, dash));
  std::optional<std::uint64_t> last = first;
  if (dash != std::string_view::npos) {
    last = dash + 1 == text.size() ? std::numeric_limits<std::uint64_t>::max()
                                   : number_in(text.substr(dash + 1));
  }
  return first && last && *first > 0 && *first <= *last ? std::optional(std::pair(*first, *last))
                                                        : std::nullopt;
}

std::optional<double> parse_percent(std::string_view text) {
  constexpr std::array<UnitSuffix, 2> kUnits{{{""}, {"%"}}};
  return parse_amount(text, kUnits);
}

}  // namespace utilyze::commands

#include "base/decimal.h"

#include <algorithm>

#include "base/numbers.h"

namespace utilyze {
namespace {

std::optional<std::int16_t> parse_exponent(std::string_view text) {
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  return parse_whole<std::int16_t>(text);
}

bool all_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= '0' && letter <= '9'; });
}

}  // namespace

std::optional<std::int64_t> parse_decimal(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (const std::size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const std::optional<std::int16_t> exponent = parse_exponent(text.substr(mark + 1));
    if (!exponent) {
      return std::nullopt;
    }
    scale += *exponent;
    text = text.substr(0, mark);
  }
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (whole.empty() || !all_digits(whole) || !all_digits(fraction)) {
    return std::nullopt;
  }
  const auto digit = [&](std::int64_t place) {
    if (place < 0 || place >= std::ssize(whole) + std::ssize(fraction)) {
      return 0;
    }
    return (place < std::ssize(whole) ? whole[place] : fraction[place - whole.size()]) - '0';
  };
  const std::int64_t places = std::ssize(whole) + scale;
  std::int64_t value = 0;
  for (std::int64_t place = 0; place < places; ++place) {
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, digit(place), &value)) {
      return std::nullopt;
    }
  }
  if (digit(places) >= 5 && __builtin_add_overflow(value, 1, &value)) {
    return std::nullopt;
  }
  return negative ? -value : value;
}

}  // namespace utilyze

#include "base/text.h"

#include <array>
#include <cstdint>

namespace utilyze {
namespace {

struct Character {
  std::size_t length = 0;  ///< 0 if the bytes are not UTF-8.
  std::uint32_t code = 0;
};

Character first_character(std::string_view bytes) {
  const std::uint32_t lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) {
    return {1, lead};
  }
  const std::size_t length = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (lead < 0xc0 || lead > 0xf4 || length > bytes.size()) {
    return {};
  }
  std::uint32_t code = lead & (0x7fU >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    const std::uint32_t byte = static_cast<unsigned char>(next);
    if ((byte & 0xc0U) != 0x80) {
      return {};
    }
    code = (code << 6U) | (byte & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallest.at(length) || code > 0x10ffff || surrogate) {
    return {};
  }
  return {length, code};
}

bool drives_terminal(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape(std::string_view bytes, std::size_t limit, bool for_terminal) {
  std::string out;
  while (!bytes.empty()) {
    const Character character = first_character(bytes);
    const bool keep = character.length != 0 && !(for_terminal && drives_terminal(character.code));
    if (out.size() + (keep ? character.length : 4) > limit) {
      break;
    }
    if (keep) {
      out += bytes.substr(0, character.length);
    } else {
      out.append("\\x").append(hex_digits(bytes.substr(0, 1)));
    }
    bytes.remove_prefix(keep ? character.length : 1);
  }
  return out;
}

}  // namespace

std::string hex_digits(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const char letter : bytes) {
    const unsigned byte = static_cast<unsigned char>(letter);
    out += {kDigits[byte >> 4U], kDigits[byte & 0xfU]};
  }
  return out;
}

std::string valid_utf8(std::string_view bytes, std::size_t limit) {
  return escape(bytes, limit, false);
}

std::string printable(std::string_view bytes) { return escape(bytes, std::string::npos, true); }

}  // namespace utilyze

// Makes bytes from outside safe to store and to print.
#pragma once

#include <string>
#include <string_view>

namespace utilyze {

/// `bytes` with whatever is not UTF-8 spelled as \xNN, cut at a character to at most `limit` bytes.
std::string valid_utf8(std::string_view bytes, std::size_t limit);

/// As valid_utf8, but control and text-direction characters are spelled out too, so that the result
/// is one line and cannot drive a terminal.
std::string printable(std::string_view bytes);

/// Two lower-case digits for each byte.
std::string hex_digits(std::string_view bytes);

}  // namespace utilyze

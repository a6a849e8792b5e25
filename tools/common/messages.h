// How a command says what went wrong.
#pragma once

#include <string_view>

namespace utilyze {

// Exit statuses. Input that cannot be read counts as bad usage.
inline constexpr int kFine = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

/// "utilyze-report" if the program was started under that name, and otherwise "utilyze".
std::string_view program_name();

/// One line on standard error, after that name.
void complain(std::string_view message);

/// Writes to standard output, or complains and returns false.
bool print(std::string_view text);

}  // namespace utilyze

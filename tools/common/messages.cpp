#include "common/messages.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <iostream>

#include "base/file.h"
#include "base/text.h"

namespace utilyze {

std::string_view program_name() {
  constexpr std::string_view kOther = "utilyze-report";
  return std::string_view(program_invocation_short_name).starts_with(kOther) ? kOther : "utilyze";
}

void complain(std::string_view message) {
  std::cout.flush();
  static_cast<void>(
      write_all(STDERR_FILENO, fmt::format("{}: {}\n", program_name(), printable(message))));
}

bool print(std::string_view text) {
  const Status written = write_all(STDOUT_FILENO, text);
  if (!written.ok()) {
    complain("standard output: " + written.message());
  }
  return written.ok();
}

}  // namespace utilyze

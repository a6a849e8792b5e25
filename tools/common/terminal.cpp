#include "common/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace utilyze {

bool is_capable_terminal(int descriptor) {
  const char* name = std::getenv("TERM");
  return isatty(descriptor) != 0 && (name == nullptr || std::string_view(name) != "dumb");
}

bool wants_colour(int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  return is_capable_terminal(descriptor) && (refusal == nullptr || *refusal == '\0');
}

std::optional<std::size_t> terminal_width(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) {
    return std::nullopt;
  }
  return size.ws_col;
}

render::TextStyle text_style_for(int descriptor) {
  // The tables cannot do with less than the default width, so a narrow terminal wraps them.
  return {.colour = wants_colour(descriptor),
          .width = std::max(terminal_width(descriptor).value_or(0), render::kDefaultWidth)};
}

}  // namespace utilyze

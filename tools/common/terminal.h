// What the place that a command writes to can show.
#pragma once

#include <cstddef>
#include <optional>

#include "render/format/text_writer.h"

namespace utilyze {

/// Whether `descriptor` is a terminal other than TERM=dumb, which cannot move its cursor.
bool is_capable_terminal(int descriptor);

/// Whether it is such a terminal, and the user has not set NO_COLOR.
bool wants_colour(int descriptor);

/// Nothing for a pipe or a file.
std::optional<std::size_t> terminal_width(int descriptor);

/// How to write a report to `descriptor`.
render::TextStyle text_style_for(int descriptor);

}  // namespace utilyze

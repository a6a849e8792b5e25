// Prints migrations from a binary trace that is still being written.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>

namespace utilyze::commands {

/// Returns when the writer ends the trace. With `as_json` the lines are those of the text form;
/// with an `address`, only its page's migrations are printed.
Status follow_migrations(const std::string& path, bool as_json,
                         std::optional<std::uint64_t> address, std::ostream& out);

}  // namespace utilyze::commands

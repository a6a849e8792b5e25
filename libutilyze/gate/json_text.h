// Parses the JSON files that people edit and commit.
#pragma once

#include <utilyze/status.h>

#include <nlohmann/json.hpp>
#include <string_view>

namespace utilyze::gate {

using Json = nlohmann::json;

/// Allows a byte-order mark and comments. Refuses a key that is given twice, and deep nesting.
Result<Json> parse_json(std::string_view text);

/// What the library says, without its own name and number for it.
std::string cause_of(const Json::exception& error);

}  // namespace utilyze::gate

// What each command of utilyze-report does, once its arguments are parsed.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace utilyze::commands {

struct Options {
  std::vector<std::string> inputs;
  std::string output;
  std::string format = "text";
  std::string export_format;
  std::size_t top = 20;
  std::optional<std::uint64_t> address;
  bool follow = false;
};

Status report(const Options& options);
Status memory(const Options& options);
Status export_records(const Options& options);
Status dump(const Options& options);
Status convert(const Options& options);

/// One line on standard error.
void complain(std::string_view message);

}  // namespace utilyze::commands

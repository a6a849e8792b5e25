// The two groups of commands, from which main.cpp makes the command line.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace utilyze {

/// What each command does once the line is parsed. An action returns the exit status, or throws a
/// CLI::ParseError for options that do not go together.
using Actions = std::map<const CLI::App*, std::function<int()>>;

/// Those that need no GPU. `report` gets the report's options, and may be `app` itself.
void add_reading_commands(CLI::App& app, CLI::App& report, Actions& actions);

/// Those that record or watch. `program` is what follows "--" on the line of `run`.
void add_live_commands(CLI::App& app, const std::vector<std::string>& program, Actions& actions);

}  // namespace utilyze

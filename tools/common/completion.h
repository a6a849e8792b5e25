// Shell completion. The shell's script asks the program itself, so no list of options goes stale.
#pragma once

#include <CLI/CLI.hpp>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace utilyze {

enum class Shell : std::uint8_t { kBash, kZsh, kFish };

constexpr auto enum_names(Shell /*tag*/) {
  return std::to_array<std::string_view>({"bash", "zsh", "fish"});
}

/// One script serves both names of the program.
std::string_view completion_script(Shell shell);

/// If the arguments are "--complete" and the words typed so far, prints what the last of those may
/// become, and returns true. Where it prints nothing, the shell offers files.
bool answer_completion(const CLI::App& app, std::span<const std::string> arguments);

}  // namespace utilyze

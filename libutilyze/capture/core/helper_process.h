// Starts a program of ours in a way that the host does not notice: it is not the host's child,
// sends the host no signal, and has neither the host's descriptors nor its terminal.
#pragma once

#include <utilyze/status.h>

#include <filesystem>
#include <string>
#include <vector>

#include "settings/settings.h"

namespace utilyze::capture {

struct HelperCommand {
  std::vector<std::string> arguments;  ///< The first is the program's path.
  Environment environment;
  int descriptor = -1;  ///< Becomes its standard input. Its outputs go nowhere.
  bool is_urgent = true;
  /// The calling thread waits for its end, and it never becomes an orphan for the host to adopt.
  bool is_awaited = false;
};

/// Call it on a thread of ours, which blocks all signals.
Status start_helper(const HelperCommand& command);

/// Whether orphans become this process's children, as they do for a container's first process.
bool adopts_orphans();

/// That of this library.
const std::filesystem::path& own_path();

/// The absolute path of a program that is installed with the library, or an empty string.
std::string find_helper(const std::string& name);

/// This process's variables as they were at the first call, without those that would load a tool
/// into the helper. Make that call on the host's thread: the host may be changing them later.
const Environment& helper_environment();

}  // namespace utilyze::capture

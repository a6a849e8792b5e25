#include "capture/nccl/plugin_slot.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"
#include "capture/core/helper_process.h"
#include "nvidia/library_search.h"

namespace utilyze::capture {
namespace {

constexpr const char* kVariable = "NCCL_PROFILER_PLUGIN";
constexpr const char* kDefaultPlugin = "libnccl-profiler.so";

bool names_a_plugin(const std::string& settings_file) {
  constexpr std::size_t kMaxBytes = 1U << 16U;
  const Result<File> file = File::open(settings_file, O_RDONLY | O_NONBLOCK);
  return file.ok() &&
         ("\n" + file->read_at(0, kMaxBytes)).find(std::string("\n") + kVariable + "=") !=
             std::string::npos;
}

/// NCCL reads these files only later, and the environment overrides them.
bool is_named_in_a_file() {
  const char* const chosen = std::getenv("NCCL_CONF_FILE");
  const char* const home = std::getenv("HOME");
  return names_a_plugin("/etc/nccl.conf") ||
         (chosen != nullptr && *chosen != '\0'
              ? names_a_plugin(chosen)
              : home != nullptr && names_a_plugin(std::string(home) + "/.nccl.conf"));
}

bool is_installed() {
  if (void* plugin = dlopen(kDefaultPlugin, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)) {
    dlclose(plugin);
    return true;
  }
  dlerror();  // The host must not find our message.
  std::filesystem::path beside = nvidia::loaded_library("libnccl.so");
  return !beside.empty() && access(beside.replace_filename(kDefaultPlugin).c_str(), R_OK) == 0;
}

/// setenv() may free the list while one of the host's threads reads it. This leaves it in place.
void add_variable(const std::string& entry) {
  static auto* const text = new std::string(entry);
  static auto* const list = new std::vector<char*>;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    list->push_back(*variable);
  }
  list->insert(list->end(), {text->data(), nullptr});
  __atomic_store_n(&environ, list->data(), __ATOMIC_RELEASE);
}

}  // namespace

bool offer_nccl_plugin() {
  const std::filesystem::path& own = own_path();
  if (const char* chosen = std::getenv(kVariable)) {
    return std::filesystem::path(chosen).filename() == own.filename();  // A parent's doing.
  }
  if (is_named_in_a_file() || is_installed()) {
    return false;
  }
  add_variable(std::string(kVariable) + "=" + own.string());
  return true;
}

}  // namespace utilyze::capture

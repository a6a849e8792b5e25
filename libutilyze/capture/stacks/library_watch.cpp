#include "capture/stacks/library_watch.h"

#include <link.h>

#include <algorithm>
#include <climits>

#include "base/hash.h"
#include "inspect/safe_memory.h"

namespace utilyze::capture {
namespace {

std::string file_name_at(inspect::SafeMemory& memory, std::uintptr_t path) {
  std::string name;
  for (int at = 0; at < PATH_MAX; ++at) {
    const auto letter = memory.load<char>(path + at);
    if (letter == 0) {
      break;
    }
    name.push_back(letter);
  }
  return name.substr(name.rfind('/') + 1);
}

}  // namespace

// This is the list that debuggers read. An entry may be freed meanwhile.
void LibraryWatch::look() {
  constexpr std::size_t kMaxLibraries = 1U << 14U;
  inspect::SafeMemory memory;
  std::vector<std::uintptr_t> paths;
  std::uint64_t hash = 0;
  auto entry = reinterpret_cast<std::uintptr_t>(_r_debug.r_map);
  while (entry != 0 && paths.size() < kMaxLibraries) {
    const auto library = memory.load<link_map>(entry);
    paths.push_back(reinterpret_cast<std::uintptr_t>(library.l_name));
    hash = mixed(mixed(hash, paths.back()), reinterpret_cast<std::uintptr_t>(library.l_ld));
    entry = reinterpret_cast<std::uintptr_t>(library.l_next);
  }
  if (hash == seen_) {
    return;
  }
  names_.clear();
  for (const std::uintptr_t path : paths) {
    names_.push_back(file_name_at(memory, path));
  }
  seen_ = memory.failed() ? 0 : hash;
}

bool LibraryWatch::has(std::string_view prefix) const {
  return std::ranges::any_of(names_,
                             [&](const std::string& name) { return name.starts_with(prefix); });
}

}  // namespace utilyze::capture

#include "trace/build_id.h"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace utilyze {

std::string build_id_in(std::string_view notes, std::size_t alignment) {
  constexpr std::string_view kOwner("GNU\0", 4);
  const auto aligned = [&, unit = alignment == 8 ? 8U : 4U](std::size_t offset) {
    return std::min((offset + unit - 1) / unit * unit, notes.size());
  };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t content = aligned(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz) == kOwner) {
      return hex_digits(notes.substr(content, note.n_descsz));
    }
    notes.remove_prefix(aligned(content + note.n_descsz));
  }
  return {};
}

std::string stand_in_build_id(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0
             ? std::to_string(info.st_size) + "@" + std::to_string(info.st_mtime)
             : "";
}

}  // namespace utilyze

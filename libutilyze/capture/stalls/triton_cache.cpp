#include "capture/stalls/triton_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ranges>
#include <utility>

#include "base/file.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxCacheEntries = 1U << 17U;
constexpr std::size_t kMaxFilesOfAnEntry = 64;
constexpr std::size_t kMaxPtxBytes = 32U << 20U;

/// Empty unless it is a regular file of at most `limit` bytes.
std::string cached_file(const std::string& path, std::size_t limit) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) ||
      std::cmp_greater(info.st_size, limit)) {
    return {};
  }
  const Result<File> file = File::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  return file.ok() ? file->read_at(0, static_cast<std::size_t>(info.st_size)) : "";
}

std::string ptx_beside(const std::string& path, std::string_view cubin) {
  return cached_file(path, cubin.size()) == cubin
             ? cached_file(std::filesystem::path(path).replace_extension(".ptx"), kMaxPtxBytes)
             : "";
}

}  // namespace

std::string triton_cache_folder() {
  if (const char* folder = std::getenv("TRITON_CACHE_DIR"); folder != nullptr && *folder != '\0') {
    return folder;
  }
  for (const char* variable : {"TRITON_HOME", "HOME"}) {
    if (const char* home = std::getenv(variable); home != nullptr && *home != '\0') {
      return std::string(home) + "/.triton/cache";
    }
  }
  return {};
}

std::vector<std::string> TritonCache::list(const std::filesystem::path& entry, std::size_t bytes) {
  std::vector<std::string> of_that_size;
  bool is_complete = false;  // Another process may still be compiling into it.
  std::error_code error;
  std::size_t count = 0;
  for (std::filesystem::directory_iterator file(entry, error);
       !error && file != std::filesystem::directory_iterator() && ++count <= kMaxFilesOfAnEntry;
       file.increment(error)) {
    const std::filesystem::path extension = file->path().extension();
    is_complete =
        is_complete || extension == ".cubin" || extension == ".json" || extension == ".so";
    if (extension == ".cubin" && cubins_.size() < kMaxCacheEntries) {
      std::error_code no_size;
      if (cubins_.emplace(file->file_size(no_size), file->path())->first == bytes) {
        of_that_size.push_back(file->path());
      }
    }
  }
  if (is_complete) {
    listed_.insert(std::filesystem::hash_value(entry));
  }
  return of_that_size;
}

std::optional<std::string> TritonCache::ptx_of(std::string_view cubin, const std::string& folder,
                                               Clock::time_point deadline) {
  const auto [first, last] = cubins_.equal_range(cubin.size());
  for (const auto& [bytes, path] : std::ranges::subrange(first, last)) {
    if (Clock::now() > deadline) {
      return std::nullopt;
    }
    if (std::string ptx = ptx_beside(path, cubin); !ptx.empty()) {
      return ptx;
    }
  }
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error);
       !error && entry != std::filesystem::directory_iterator() &&
       listed_.size() < kMaxCacheEntries;
       entry.increment(error)) {
    if (Clock::now() > deadline) {
      return std::nullopt;
    }
    if (listed_.contains(std::filesystem::hash_value(entry->path()))) {
      continue;
    }
    for (const std::string& path : list(entry->path(), cubin.size())) {
      if (std::string ptx = ptx_beside(path, cubin); !ptx.empty()) {
        return ptx;
      }
    }
  }
  return "";
}

}  // namespace utilyze::capture

#include "import/rocprof/files.h"

#include <fcntl.h>

#include <array>
#include <filesystem>
#include <optional>
#include <set>

#include "import/common/input_stream.h"
#include "import/rocprof/json_lists.h"

namespace utilyze::import::rocprof {
namespace {

constexpr std::string_view kKernelTrace = "kernel_trace.csv";
constexpr std::string_view kResults = "results.json";

/// Each may have a table "_trace.csv" and a table "_stats.csv".
constexpr auto kDomains = std::to_array<std::string_view>(
    {"kernel", "memory_copy", "marker_api", "hip_api", "hsa_api", "rccl_api", "regions", "domain",
     "memory_allocation", "scratch_memory", "rocdecode_api", "rocjpeg_api"});
constexpr auto kOtherFiles = std::to_array<std::string_view>(
    {"agent_info.csv", "counter_collection.csv", "results.db", "results.pftrace", "results.otf2"});

std::string_view without_gz(std::string_view path) {
  return path.ends_with(".gz") ? path.substr(0, path.size() - 3) : path;
}

/// What comes before `ending`, with the folder.
std::optional<std::string> stem_before(std::string_view path, std::string_view ending) {
  path = without_gz(path);
  return path.ends_with(ending)
             ? std::optional<std::string>(path.substr(0, path.size() - ending.size()))
             : std::nullopt;
}

void add_files_of(const std::string& stem, std::set<std::string, std::less<>>& files) {
  for (const std::string_view domain : kDomains) {
    files.insert(stem + std::string(domain) + "_stats.csv");
    if (domain != "kernel") {
      files.insert(stem + std::string(domain) + "_trace.csv");
    }
  }
  for (const std::string_view name : kOtherFiles) {
    files.insert(stem + std::string(name));
  }
}

/// Any program may write a "results.json", which must not displace a kernel trace.
bool has_rocprof_json(const std::string& path) {
  constexpr std::size_t kHeadBytes = 256;
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) {
    return false;  // A pipe can be read only once.
  }
  Result<File> file = File::open(path, O_RDONLY);
  return file.ok() && InputStream(std::move(*file)).peek().substr(0, kHeadBytes).find(kJsonKey) !=
                          std::string_view::npos;
}

}  // namespace

std::string table_beside(const std::string& kernel_trace, std::string_view table) {
  if (const std::optional<std::string> stem = stem_before(kernel_trace, kKernelTrace)) {
    for (const char* extension : {"", ".gz"}) {
      const std::string path = *stem + std::string(table) + extension;
      if (std::error_code unknown; std::filesystem::is_regular_file(path, unknown)) {
        return path;
      }
    }
  }
  return {};
}

std::string prefix_of(const std::string& kernel_trace) {
  const std::string stem = stem_before(kernel_trace, "_kernel_trace.csv").value_or("");
  return stem.substr(stem.rfind('/') + 1);
}

bool is_recording(const std::string& path) {
  return stem_before(path, kKernelTrace) || stem_before(path, "_results.db") ||
         (stem_before(path, kResults) && has_rocprof_json(path));
}

std::vector<std::string> one_file_per_process(std::vector<std::string> paths) {
  std::set<std::string, std::less<>> covered;
  for (const std::string& path : paths) {
    if (const auto stem = stem_before(path, kKernelTrace)) {
      add_files_of(*stem, covered);
    } else if (const auto json_stem = stem_before(path, kResults);
               json_stem && has_rocprof_json(path)) {
      add_files_of(*json_stem, covered);
      covered.insert(*json_stem + std::string(kKernelTrace));
    }
  }
  std::erase_if(paths, [&](const std::string& path) { return covered.contains(without_gz(path)); });
  return paths;
}

}  // namespace utilyze::import::rocprof

#include "utilyze/record/trace_paths.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "utilyze/trace_names.h"

namespace utilyze::live {
namespace {

constexpr std::size_t kMaxNamePartBytes = 64;

/// Another process's text, as part of one name that is neither hidden nor an option.
std::string as_name_part(const std::string& text) {
  std::string part = valid_utf8(printable(text), kMaxNamePartBytes);
  std::ranges::replace(part, '/', '_');
  if (part.starts_with('.') || part.starts_with('-')) {
    part.front() = '_';
  }
  return part;
}

ProcessInfo for_file_names(ProcessInfo info) {
  info.host = info.host.empty() ? "unknown" : as_name_part(info.host);
  info.job = as_name_part(info.job);
  info.array_element = as_name_part(info.array_element);
  return info;
}

Result<OutputFile> create_one(const AskedProcess& process, const std::string& path,
                              bool is_shared) {
  const ProcessInfo info = for_file_names(process.info);
  const Result<TracePlace> place = prepare_trace_place(path);
  UTILYZE_TRY(place.status());
  if (place->kind == TracePlace::Kind::kDirectory) {
    return create_trace(
        fmt::format("{}{}trace.{}{}.{}.bin", path, path.ends_with('/') ? "" : "/",
                    info.rank ? fmt::format("rank{}.", *info.rank) : "", info.host, process.tag),
        place->permissions);
  }
  if (is_shared) {
    return create_trace(with_tag(path, process.tag), place->permissions);
  }
  return place->kind == TracePlace::Kind::kFile ? create_trace(path, place->permissions)
                                                : open_output(as_pattern(path), info);
}

}  // namespace

std::vector<Result<OutputFile>> create_traces(const std::vector<AskedProcess>& processes,
                                              const std::string& output) {
  std::vector<std::string> paths(processes.size());
  std::ranges::transform(processes, paths.begin(), [&](const AskedProcess& process) {
    return expand_placeholders(output, for_file_names(process.info));
  });
  const bool any_is_shared = std::ranges::any_of(
      paths, [&](const std::string& path) { return std::ranges::count(paths, path) > 1; });
  std::vector<Result<OutputFile>> files;
  files.reserve(processes.size());
  for (const AskedProcess& process : processes) {
    files.push_back(create_one(process, paths[files.size()], any_is_shared));
  }
  return files;
}

}  // namespace utilyze::live

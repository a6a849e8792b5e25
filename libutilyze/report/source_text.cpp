#include "report/source_text.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace utilyze {
namespace {

constexpr std::size_t kMaxSourceBytes = 8U << 20U;
constexpr std::size_t kMaxBytesOfAllSources = 256U << 20U;
constexpr std::size_t kMaxLineBytes = 200;

constexpr auto kSourceExtensions = std::to_array<std::string_view>(
    {".py",  ".cu",  ".cuh", ".c",   ".cc",  ".cpp", ".cxx", ".h",   ".hh", ".hpp",
     ".hxx", ".inl", ".inc", ".ipp", ".tpp", ".cuf", ".f90", ".F90", ".jl", ".rs"});

bool has_source_extension(const std::filesystem::path& path) {
  return std::ranges::find(kSourceExtensions, path.extension().native()) != kSourceExtensions.end();
}

struct SourceFile {
  std::string content;
  Time modified = 0;
};

std::optional<SourceFile> read_source(const std::string& path) {
  if (!path.starts_with('/') || path.find('\0') != std::string::npos ||
      !has_source_extension(path)) {
    return std::nullopt;
  }
  // A link may lead to anything, and merely opening a device can have effects.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::canonical(path, error);
  if (error || !has_source_extension(target) || !std::filesystem::is_regular_file(target, error)) {
    return std::nullopt;
  }
  const Result<File> file = File::open(target, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
  struct stat info{};
  if (!file.ok() || fstat(file->descriptor(), &info) != 0 || !S_ISREG(info.st_mode) ||
      std::cmp_greater(info.st_size, kMaxSourceBytes)) {
    return std::nullopt;
  }
  constexpr Time kNsPerSecond = 1'000'000'000;
  return SourceFile{file->read_at(0, static_cast<std::size_t>(info.st_size)),
                    static_cast<Time>(std::max<time_t>(info.st_mtim.tv_sec, 0)) * kNsPerSecond +
                        static_cast<Time>(info.st_mtim.tv_nsec)};
}

/// Removes the first line from `text`. It ends at LF, CRLF or CR, as it does for compilers.
std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char one) { return one == '\n' || one == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

std::string as_plain_text(std::string_view line) {
  constexpr std::string_view kBlanks = " \t\f\v";
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
  std::string spaced(line.substr(0, 2 * kMaxLineBytes));
  std::ranges::replace(spaced, '\t', ' ');
  const std::string text = printable(spaced);
  return text.size() <= kMaxLineBytes ? text : valid_utf8(text, kMaxLineBytes) + "…";
}

void fill_in(std::string_view content, std::vector<StallLine*> lines) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  content.remove_prefix(content.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  std::ranges::sort(lines, {}, [](const StallLine* line) { return line->at.line; });
  std::uint32_t number = 0;
  std::string_view text;
  for (StallLine* line : lines) {
    for (; number < line->at.line && !content.empty(); ++number) {
      text = take_line(content);
    }
    const bool is_there = number == line->at.line;
    line->text_state = is_there ? TextState::kRead : TextState::kChanged;
    line->text = is_there ? as_plain_text(text) : "";
  }
}

struct WantedFile {
  SourceVersion version;
  std::vector<StallLine*> lines;
};

std::map<std::string_view, WantedFile> wanted_files(Report& report) {
  std::map<std::string_view, WantedFile> files;
  const auto add = [&](Stalls& stalls) {
    for (StallLine& line : stalls.lines) {
      if (stalls.is_measured() && line.at.line != 0) {
        files[line.at.file].lines.push_back(&line);
      }
    }
  };
  for (KernelRow& kernel : report.kernels) {
    add(kernel.stalls);
  }
  for (DeviceFunction& function : report.device_functions) {
    add(function.stalls);
  }
  for (const auto& [name, counts] : report.stalls) {
    for (const auto& [path, version] : counts.files) {
      if (const auto found = files.find(path); found != files.end()) {
        found->second.version.add(version);
      }
    }
  }
  return files;
}

}  // namespace

void add_source_text(Report& report) {
  std::size_t bytes_read = 0;
  for (const auto& [path, wanted] : wanted_files(report)) {
    // Older summaries know nothing of their files.
    const Time read_by = wanted.version.read_by != 0 ? wanted.version.read_by : report.first_work;
    const std::optional<SourceFile> file = read_by != 0 && bytes_read < kMaxBytesOfAllSources
                                               ? read_source(std::string(path))
                                               : std::nullopt;
    if (!file) {
      continue;
    }
    bytes_read += file->content.size();
    if (file->modified <= read_by &&
        (wanted.version.bytes == 0 || wanted.version.bytes == file->content.size())) {
      fill_in(file->content, wanted.lines);
    } else {
      for (StallLine* line : wanted.lines) {
        line->text_state = TextState::kChanged;
      }
    }
  }
}

}  // namespace utilyze

#include "capture/core/kept_runs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <set>
#include <span>

#include "base/private_descriptor.h"
#include "base/random_name.h"
#include "base/run_stamp.h"
#include "settings/output_file.h"
#include "trace/rows.h"

namespace utilyze::capture {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kIdDigits = kFamilyDigits + kRandomNameDigits;
/// As a pid or a host, it becomes a star.
constexpr std::uint32_t kAnyPid = std::numeric_limits<std::uint32_t>::max();
/// The records of the segment and the process are among the first few chunks.
constexpr std::size_t kLookBytes = 4096;

std::string as_glob(std::string_view path) {
  const std::string wild_card = std::to_string(kAnyPid);
  const std::string stamp = stamp_in(path);
  std::string glob;
  while (!path.empty()) {
    if (path.starts_with(wild_card) || (!stamp.empty() && path.starts_with(stamp))) {
      // A star for the stamp would find a run's files again through the link to its directory.
      glob += path.starts_with(wild_card) ? "*" : R"(????????-??????-??????)";
      path.remove_prefix(path.starts_with(wild_card) ? wild_card.size() : stamp.size());
      continue;
    }
    if (std::string_view("*?[(\\").find(path.front()) != std::string_view::npos) {
      glob += '\\';
    }
    glob += path.front();
    path.remove_prefix(1);
  }
  return glob;
}

void add_matches(const std::string& pattern, std::set<std::string>& paths) {
  glob_t found{};
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
    const std::span<char*> names(found.gl_pathv, found.gl_pathc);
    paths.insert(names.begin(), names.end());
  }
  globfree(&found);
}

std::string some_bytes(const PrivateDescriptor& file, std::uint64_t offset) {
  std::string bytes(kLookBytes, '\0');
  bytes.resize(std::max<ssize_t>(
      pread(file.descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset)), 0));
  return bytes;
}

/// What a segment says of itself.
struct SegmentHead {
  std::string run;
  std::uint32_t index = 0;
  std::uint32_t pid = 0;
  std::string host;
};

SegmentHead head_of(const PrivateDescriptor& file) {
  const std::string bytes = some_bytes(file, 0);
  SegmentHead head;
  trace::ChunkUnpacker unpacker;
  for (std::size_t at = trace::kFileHeaderSize; at < bytes.size();) {
    const std::string_view rest = std::string_view(bytes).substr(at);
    const std::optional<trace::ChunkHeader> header = trace::parse_chunk_header(rest);
    if (!header || !trace::check_chunk_limits(*header).ok()) {
      break;
    }
    const bool is_segment = header->type == trace::kSchema<Segment>.chunk_type;
    const auto columns =
        is_segment || header->type == trace::kSchema<Process>.chunk_type
            ? unpacker.unpack(*header, rest.substr(trace::kChunkHeaderSize, header->stored_size))
            : std::nullopt;
    if (columns && is_segment) {
      trace::read_rows<Segment>(*header, *columns, [&](const Segment& record) {
        head.run = record.run;
        head.index = record.index;
      });
    } else if (columns) {
      trace::read_rows<Process>(*header, *columns, [&](const Process& record) {
        head.pid = record.pid;
        head.host = record.host;
      });
    }
    at += trace::kChunkHeaderSize + header->stored_size;
  }
  return head;
}

/// Where there are no locks, only the file's end shows that its process has ended.
bool may_be_live(const PrivateDescriptor& file, std::uint64_t size) {
  if (const std::optional<bool> known = is_live(file.descriptor())) {
    return *known;
  }
  const std::string tail = some_bytes(file, size - std::min<std::uint64_t>(size, kLookBytes));
  const std::optional<trace::ChunkHeader> last = trace::parse_chunk_header(
      std::string_view(tail).substr(std::min(tail.rfind(trace::kChunkMagic), tail.size())));
  return !last || last->type != trace::kEndChunkType;
}

/// A file that was moved aside has a number too.
bool matches(const std::vector<std::string>& globs, const std::string& path) {
  const auto fits = [&](const std::string& glob) {
    return fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_EXTMATCH) == 0;
  };
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return fits(glob) || fits(with_tag(glob, "+([0-9])"));
  });
}

/// `path` itself unless it has the tag where with_tag() puts it.
std::string without_tag(const std::string& path, const std::string& tag) {
  std::string plain = path;
  plain.erase(std::min(path.rfind("." + tag), path.size()), tag.size() + 1);
  return with_tag(plain, tag) == path ? plain : path;
}

/// The links that `utilyze run` leaves beside its directories. Each folder is listed once.
class RunLinks {
 public:
  /// None unless the directory has a stamp.
  std::vector<fs::path> to(const fs::path& directory) {
    if (stamp_in(directory.filename().native()).empty()) {
      return {};
    }
    const auto [folder, is_new] = by_folder_.try_emplace(directory.parent_path());
    if (is_new) {
      folder->second = links_in(folder->first);
    }
    return folder->second[directory.filename() / ""];
  }

 private:
  using ByTarget = std::map<fs::path, std::vector<fs::path>>;

  static ByTarget links_in(const fs::path& folder) {
    ByTarget links;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code unknown; entry->is_symlink(unknown)) {
        links[fs::read_symlink(*entry, unknown) / ""].push_back(*entry);
      }
    }
    return links;
  }

  std::map<fs::path, ByTarget> by_folder_;
};

/// As after `mv trace.bin best.bin`, where trace.bin was the link that `utilyze run` made.
bool has_link_of_users(const KeptRun& run, RunLinks& links) {
  const fs::path directory = fs::path(run.trace).parent_path();
  const std::string made =
      as_glob(directory.stem().native()) + "?(.pid+([0-9]))?(.+([0-9]))?(.*([!.]))";
  return std::ranges::any_of(links.to(directory), [&](const fs::path& link) {
    return fnmatch(made.c_str(), link.filename().c_str(), FNM_EXTMATCH) != 0;
  });
}

/// What is left of one run, while its files are being found.
struct FoundRun {
  KeptRun run;
  std::multimap<std::uint32_t, KeptFile> segments;
  bool is_live = false;
};

/// A summary has a random tag too if its plain name was taken.
void add_summary(const KeptFile& file, const std::string& id, const std::vector<std::string>& globs,
                 KeptRun& run) {
  const std::string tag = id + ".summary";
  const std::string longer =
      file.path.substr(file.path.rfind(tag), tag.size() + 1 + kRandomNameDigits);
  for (const std::string& trace : {without_tag(file.path, tag), without_tag(file.path, longer)}) {
    if (trace != file.path && matches(globs, trace)) {
      run.trace = trace;
      (run.summary.inode == 0 ? run.summary : run.segments.emplace_back()) = file;
      return;
    }
  }
}

std::vector<KeptRun> ended_by_age(std::map<std::string, FoundRun> runs) {
  std::multimap<fs::file_time_type, KeptRun*> by_age;
  RunLinks links;
  for (auto& [id, found] : runs) {
    KeptRun& run = found.run;
    run.id = id;
    for (const auto& [index, file] : found.segments) {
      run.segments.push_back(file);
    }
    if (!found.is_live && !run.trace.empty() && !has_link_of_users(run, links)) {
      const KeptFile& newest = run.segments.empty() ? run.summary : run.segments.back();
      std::error_code unknown;
      by_age.emplace(fs::last_write_time(newest.path, unknown), &run);
    }
  }
  std::vector<KeptRun> ended;
  ended.reserve(by_age.size());
  for (const auto& [time, run] : by_age) {
    ended.push_back(std::move(*run));
  }
  return ended;
}

}  // namespace

KeptFile KeptFile::at(const std::string& path, uid_t owner) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) ||
      (info.st_uid != owner && info.st_uid != geteuid())) {
    return {path};
  }
  return {path, info.st_ino, static_cast<std::uint64_t>(info.st_size)};
}

std::uint64_t KeptRun::bytes() const {
  std::uint64_t sum = summary.bytes;
  for (const KeptFile& segment : segments) {
    sum += segment.bytes;
  }
  return sum;
}

void KeptRun::refresh(uid_t owner) {
  std::erase_if(segments, [&](const KeptFile& segment) {
    const KeptFile now = KeptFile::at(segment.path, owner);
    return now.inode != segment.inode || now.bytes != segment.bytes;
  });
  const std::uint64_t kernels = summary.kernels;
  summary = KeptFile::at(summary.path, owner);
  summary.kernels = summary.inode != 0 ? kernels : 0;
}

RunFamily::RunFamily(std::string pattern, ProcessInfo process)
    : pattern_(std::move(pattern)),
      process_(std::move(process)),
      globs_(globs_of(kAnyPid, std::to_string(kAnyPid))) {
  const std::string& first = globs_.front();
  const std::size_t hash = std::hash<std::string>()(first.substr(first.rfind('/') + 1) + "/" +
                                                    std::to_string(process_.rank.value_or(0)));
  for (std::size_t digit = 0; digit < kFamilyDigits; ++digit) {
    prefix_ += "0123456789abcdef"[(hash >> (4 * digit)) % 16];
  }
}

std::string RunFamily::new_id() const { return prefix_ + random_name(); }

std::vector<std::string> RunFamily::globs_of(std::uint32_t pid, const std::string& host) const {
  ProcessInfo process = process_;
  process.pid = pid;
  process.host = host;
  std::vector<std::string> globs = output_names(pattern_, process);
  std::ranges::transform(globs, globs.begin(), as_glob);
  return globs;
}

// A file to which the user has given another name is theirs.
std::vector<KeptRun> RunFamily::ended_runs(uid_t owner) const {
  std::set<std::string> paths;
  add_matches(globs_.front(), paths);
  add_matches(with_tag(globs_.front(), "*"), paths);
  std::map<std::string, FoundRun> runs;
  for (const std::string& path : paths) {
    const std::size_t at = path.find("." + prefix_, path.rfind('/'));
    const bool is_tagged = at != std::string::npos;
    const KeptFile file =
        is_tagged || matches(globs_, path) ? KeptFile::at(path, owner) : KeptFile();
    if (file.inode == 0) {
      continue;
    }
    if (is_tagged && path.find(".summary", at) == at + 1 + kIdDigits) {
      const std::string id = path.substr(at + 1, kIdDigits);
      add_summary(file, id, globs_, runs[id].run);
      continue;
    }
    const auto opened = PrivateDescriptor::open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    const SegmentHead head = opened.ok() ? head_of(*opened) : SegmentHead();
    if (!head.run.starts_with(prefix_)) {
      continue;
    }
    FoundRun& found = runs[head.run];
    found.is_live = found.is_live || (!is_tagged && may_be_live(*opened, file.bytes));
    const std::string trace = without_tag(path, segment_tag(head.run, head.index));
    if (matches(globs_of(head.pid, head.host), trace)) {
      if (found.run.trace.empty()) {
        found.run.trace = trace;
      }
      found.segments.emplace(head.index, file);
    }
  }
  return ended_by_age(std::move(runs));
}

void remove_emptied_directory(const std::string& deleted_file) {
  const fs::path directory = fs::path(deleted_file).parent_path();
  if (!stamp_in(directory.filename().native()).empty() && rmdir(directory.c_str()) == 0) {
    for (const fs::path& link : RunLinks().to(directory)) {
      unlink(link.c_str());
    }
  }
}

}  // namespace utilyze::capture

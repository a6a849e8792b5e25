#include "utilyze/run/run_output.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <random>
#include <utility>

#include "base/error_codes.h"
#include "base/numbers.h"
#include "import/runs/trace_file.h"
#include "live/proc.h"
#include "settings/output_file.h"

namespace utilyze::live {
namespace {

namespace fs = std::filesystem;

/// Doubles each percent sign, so that the library takes no part of the path for a placeholder.
std::string escaped(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern;
}

std::string absolute_pattern(const std::string& pattern) {
  std::error_code error;
  const std::string here = fs::current_path(error);
  return pattern.starts_with('/') || error ? pattern : escaped(here) + "/" + pattern;
}

/// "20260301-120000-583920". The last part is random: every run in a container may have one pid.
std::string new_run_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::random_device random;
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", local,
                     std::uniform_int_distribution(100'000, 999'999)(random));
}

/// How much a process's trace holds, from least to most.
enum class Content : std::uint8_t { kNothing, kNoGpuWork, kNoKernels, kKernels };

Content content_of(const std::string& path) {
  Result<TraceReader> reader = import::open_input(path);
  if (!reader.ok()) {
    // A trace that cannot be read now may hold anything, so it must be kept.
    return reader.status().is(kNotATrace) ? Content::kNothing : Content::kKernels;
  }
  const import::TraceFile file({path, std::move(*reader)});
  if (file.kernels > 0 || file.lost_work) {
    return Content::kKernels;
  }
  return file.gpu_events > 0 ? Content::kNoKernels : Content::kNoGpuWork;
}

/// Whether it is a finished segment or a summary, by its name.
bool has_been_rotated(const std::string& path) {
  const std::string tag = fs::path(path).stem().extension();
  return tag == ".summary" || (tag.size() > 1 && parse_whole<std::uint64_t>(tag.substr(1)));
}

/// Claims the name as the library would, which moves an older trace aside and spares a live one.
/// Returns the trace's path afterwards.
std::string move_trace(const std::string& from, const std::string& to) {
  const auto claimed = open_output(escaped(to), describe_process({}));
  return claimed.ok() && std::rename(from.c_str(), claimed->path.c_str()) == 0 ? claimed->path
                                                                               : from;
}

}  // namespace

Result<std::string> find_injected_library() {
  const fs::path prefix = fs::path(link_target("/proc/self/exe")).parent_path().parent_path();
  for (const char* folder : {"lib", "lib64", "lib/" UTILYZE_MULTIARCH}) {
    if (const fs::path path = prefix / folder / "libutilyze.so"; access(path.c_str(), R_OK) == 0) {
      return path.string();
    }
  }
  return Status::error(fmt::format("libutilyze.so is not in {}, lib64 or lib/{}",
                                   (prefix / "lib").string(), UTILYZE_MULTIARCH));
}

Result<std::string> output_of_rank(const std::string& chosen, const RankOfMany& rank) {
  if (!chosen.empty()) {
    return absolute_pattern(chosen);
  }
  if (rank.launch.empty()) {
    return Status::error(
        "this is one of several ranks, and their launcher gives them no common "
        "name; name a directory for them all, as with --output traces/");
  }
  std::string name = escaped(rank.launch);
  std::ranges::replace(name, '/', '_');
  return absolute_pattern("trace." + name + "/");
}

Result<RunDirectory> RunDirectory::create(const std::string& chosen) {
  const fs::path path = expand_placeholders(chosen.empty() ? Settings().output : chosen,
                                            describe_process(current_environment()));
  std::error_code error;
  RunDirectory run;
  if (!path.has_filename() || fs::is_directory(path, error)) {
    run.directory_ = path / "";
    // Other runs may have recorded there, or do so meanwhile.
    run.prefix_ += new_run_stamp() + ".";
  } else if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    return Status::error(path.string() + " is neither a file nor a directory");
  } else {
    run.file_ = path;
    run.directory_ = fs::path(path).replace_extension(new_run_stamp()) / "";
  }
  fs::create_directories(run.directory_, error);
  if (error || access(run.directory_.c_str(), W_OK | X_OK) != 0) {
    const std::string what = "cannot write traces to " + run.directory_;
    return error ? Status::error(what + ": " + error.message()) : errno_status(what);
  }
  return run;
}

std::string RunDirectory::pattern() const {
  return absolute_pattern(escaped(directory_) +
                          (file_.empty() ? prefix_ + "rank%r.%h.pid%p.bin" : ""));
}

RunDirectory::Outcome RunDirectory::collect() const {
  Outcome outcome{{}, directory_};
  for (const std::string& name : names_in(directory_)) {
    // The program may write files of its own there.
    if (name.starts_with("trace.") && name.ends_with(".bin")) {
      if (name.starts_with(prefix_)) {
        outcome.traces.push_back(directory_ + name);
      } else {
        outcome.has_other_traces = true;
      }
    }
  }
  std::ranges::sort(outcome.traces);
  if (!file_.empty() && std::ranges::none_of(outcome.traces, has_been_rotated)) {
    move_to_file(outcome);
    rmdir(directory_.c_str());  // Only if it is empty.
  }
  return outcome;
}

// Child processes that only initialise CUDA, as torch.compile's workers do, write traces too.
void RunDirectory::move_to_file(Outcome& outcome) const {
  std::vector<Content> contents(outcome.traces.size());
  std::ranges::transform(outcome.traces, contents.begin(), content_of);
  if (contents.empty() || std::ranges::count(contents, Content::kKernels) > 1) {
    return;
  }
  const auto main = static_cast<std::size_t>(std::ranges::max_element(contents) - contents.begin());
  outcome.place = move_trace(outcome.traces[main], file_);
  std::vector<std::string> kept{outcome.place};
  for (std::size_t index = 0; index < contents.size(); ++index) {
    const std::string& path = outcome.traces[index];
    if (index != main && contents[index] == Content::kNoKernels) {
      kept.push_back(move_trace(path, with_tag(file_, fmt::format("child{}", kept.size()))));
    } else if (index != main) {
      unlink(path.c_str());
    }
  }
  outcome.traces = std::move(kept);
}

}  // namespace utilyze::live

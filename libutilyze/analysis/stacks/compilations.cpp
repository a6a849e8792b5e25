#include "analysis/stacks/compilations.h"

#include <map>
#include <set>

#include "analysis/common/time_order.h"
#include "base/numbers.h"
#include "trace/operators.h"

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxEpisodes = 1U << 16U;
/// Work that was queued earlier cuts the first moments off a compilation.
constexpr Time kMinCompilationNs = 20'000'000;
/// torch.compile takes sizes as fixed until they change, so one recompilation is part of start-up.
constexpr int kUsualCompilations = 2;

/// Dynamo names the code that follows a break like "torch_dynamo_resume_in_forward_at_12".
std::optional<SourceLine> break_before(const SourceLine& frame) {
  constexpr std::string_view kResume = "torch_dynamo_resume_in_";
  const std::size_t start = frame.function.rfind(kResume);
  const std::size_t end = frame.function.rfind("_at_");
  if (start == std::string::npos || end == std::string::npos || end < start + kResume.size()) {
    return std::nullopt;
  }
  return SourceLine{
      frame.file,
      parse_whole<std::uint32_t>(std::string_view(frame.function).substr(end + 4)).value_or(0),
      frame.function.substr(start + kResume.size(), end - start - kResume.size())};
}

/// By the frame that calls the code after the break.
std::map<StackId, SourceLine> graph_breaks_in(const Stacks& stacks) {
  std::map<std::uint32_t, SourceLine> by_place;
  for (std::uint32_t place = 0; const SourceLine& frame : stacks.places.all()) {
    if (const std::optional<SourceLine> at = break_before(frame)) {
      by_place[place] = *at;
    }
    ++place;
  }
  std::map<StackId, SourceLine> breaks;
  for (const Stacks::Node& node :
       std::span(stacks.nodes()).first(by_place.empty() ? 0 : stacks.nodes().size())) {
    if (const auto found = by_place.find(node.place); found != by_place.end()) {
      breaks[node.parent] = found->second;
    }
  }
  return breaks;
}

/// The frame whose call Dynamo has taken over.
StackId caller_of(const Stacks& stacks, StackId compiler) {
  while (stacks.frame(compiler).file.ends_with("_dynamo/convert_frame.py")) {
    compiler = stacks.node(compiler).parent;
  }
  return compiler;
}

/// The outermost frame of Dynamo's, whose line is the call of the compiled function.
StackId entry_of(const Stacks& stacks, StackId stack) {
  StackId entry = stack;
  for (; stack != 0; stack = stacks.node(stack).parent) {
    const std::string& file = stacks.frame(stack).file;
    entry = file.ends_with("_dynamo/eval_frame.py") || is_inductors_file(file) ? stack : entry;
  }
  return entry;
}

// The lines within generated code are those of each kernel, which would be too many.
SourceLine line_of(const Stacks& stacks, const StackTable& table, StackId compiler) {
  const StackId outer = table.role(compiler).in_generated ? entry_of(stacks, compiler) : compiler;
  return stacks.places[stacks.node(outer).line];
}

void note_lateness(Compilation& row, bool is_late, bool is_before_steady) {
  row.late_count = is_late ? 1 : 0;
  row.late_ns = is_late ? row.total_ns : 0;
  row.late_startup_ns = is_before_steady ? row.late_ns : 0;
}

}  // namespace

void CompilationLog::add_sample(Time start, Time end, StackId compiler) {
  if (episodes_.size() == kMaxEpisodes) {
    return;
  }
  // Samples are missing around the compiler's own launches.
  const Time from = open_.empty() ? start : until_;
  const auto [open, is_new] = open_.try_emplace(compiler, episodes_.size());
  Episode& episode =
      is_new ? episodes_.emplace_back(Episode{start, end, 0, compiler}) : episodes_[open->second];
  episode.end = std::max(episode.end, end);
  episode.ns += end - std::min(is_new ? start : from, end);
  until_ = std::max(until_, end);
}

std::vector<Compilation> CompilationLog::rows(const Stacks& stacks, const StackTable& table,
                                              Time steady_from, Extent selected) const {
  const std::map<StackId, SourceLine> breaks = graph_breaks_in(stacks);
  std::set<SourceLine> unseen_breaks;
  for (const auto& [caller, at] : breaks) {
    unseen_breaks.insert(at);
  }
  std::vector<Compilation> all;
  std::map<StackId, int> times_compiled;
  Time late_from = steady_from == 0 ? kEndOfTime : steady_from;
  for (const auto& [start, end, ns, compiler] : episodes_) {
    Compilation row{compilation_kind(stacks.frame(compiler)), line_of(stacks, table, compiler), 1,
                    ns};
    if (row.kind == CompilationKind::kCompilation && ns >= kMinCompilationNs) {
      const StackId caller = caller_of(stacks, compiler);
      const int times = ++times_compiled[caller];
      if (const auto found = breaks.find(caller); found != breaks.end()) {
        row = {CompilationKind::kGraphBreak, found->second, 1, row.total_ns};
        unseen_breaks.erase(row.at);
      }
      // XLA compiles each operator of a model's set-up, all at one line.
      const bool is_dynamos = caller != compiler;
      late_from = times > kUsualCompilations && is_dynamos ? std::min(late_from, start) : late_from;
      row.kind =
          times > 1 && (is_dynamos || end > late_from) ? CompilationKind::kRecompilation : row.kind;
    } else if (row.kind == CompilationKind::kCompilation) {
      continue;
    }
    note_lateness(row, end > late_from, end <= steady_from);
    if (end > selected.start && start < selected.end) {
      all.push_back(std::move(row));
    }
  }
  for (const SourceLine& at : unseen_breaks) {
    all.push_back({CompilationKind::kGraphBreak, at, 1});
  }
  std::vector<Compilation> sums;
  add_compilations(sums, all);
  return sums;
}

}  // namespace utilyze::analysis

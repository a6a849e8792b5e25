#include "analysis/stacks/thread_sums.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "analysis/stacks/line_shares.h"
#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

/// Beyond that, as when a server starts a thread for each request, numbers are left out of names.
constexpr std::size_t kMaxNumberedNames = 48;
constexpr std::size_t kMaxNames = 1024;
/// A thread drives the GPU if it has this share of the time in which any was known to.
constexpr double kMinLaunchingPct = 10;

std::string without_numbers(std::string_view name) {
  std::string folded;
  for (const char letter : name) {
    if (!absl::ascii_isdigit(letter)) {
      folded += letter;
    } else if (!folded.ends_with('*')) {
      folded += '*';
    }
  }
  return folded;
}

}  // namespace

ThreadSums::Sum& ThreadSums::add_thread(std::string_view name) {
  std::string key(name);
  key = sums_.size() < kMaxNumberedNames || sums_.contains(key) ? key : without_numbers(key);
  key = sums_.size() < kMaxNames || sums_.contains(key) ? key : "other threads";
  Sum& sum = sums_[key];
  sum.row.name = key;
  ++sum.row.count;
  return sum;
}

void ThreadSums::add(Sum& sum, const ThreadSample& sample, std::uint64_t ns, StackId stack,
                     bool knows_gil) {
  const auto add_if = [ns](bool holds, std::uint64_t& total) { add_to(total, holds ? ns : 0); };
  ThreadRow& row = sum.row;
  add_to(row.seen_ns, ns);
  add_if(sample.state != ThreadState::kUnknown, row.state_known_ns);
  add_if(sample.state == ThreadState::kRunning, row.running_ns);
  add_if(knows_gil, row.gil_known_ns);
  add_if(knows_gil && sample.holds_gil, row.gil_ns);
  add_if(knows_gil && sample.state == ThreadState::kWaitingForGil, row.gil_wait_ns);
  add_if(sample.launches, sum.launching_ns);
  add_if(stack != 0, sum.by_stack[stack]);
}

// Idle time goes to the thread that a stack's last frame names, and the rest to those that launch.
void ThreadSums::finish(Profile& profile) {
  const Contexts& contexts = profile.work.contexts;
  std::uint64_t rest_ns = 0;
  for (const Entry& entry : profile.work.entries) {
    const SourceLine& last = contexts.stacks.frame(contexts[entry.context].stack);
    const bool names_thread = last.function == kGilFrame || last.function == kWorkerFrame ||
                              last.function == kCollectionFrame;
    const auto sum = names_thread ? sums_.find(last.file) : sums_.end();
    add_to(sum == sums_.end() ? rest_ns : sum->second.row.idle_ns, entry.measures.steady_idle_ns());
  }
  const std::uint64_t launching_ns =
      total_of(sums_, [](const auto& entry) { return entry.second.launching_ns; });
  std::vector<ThreadRow> rows;
  for (auto& [name, sum] : sums_) {
    const double part = share(sum.launching_ns, launching_ns);
    sum.row.drives_gpu = part >= kMinLaunchingPct;
    add_to(sum.row.idle_ns, whole(part / 100 * static_cast<double>(rest_ns)));
    sum.row.lines = largest_lines(contexts.stacks, sum.by_stack);
    if (sum.row.seen_ns > 0) {
      rows.push_back(std::move(sum.row));
    }
  }
  add_threads(profile.threads, rows);
}

}  // namespace utilyze::analysis

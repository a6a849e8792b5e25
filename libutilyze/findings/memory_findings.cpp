// The findings on device memory. They cost no time, but they end a run.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "findings/rules.h"
#include "report/units.h"

namespace utilyze {
namespace {

constexpr double kMinHolderPct = 10;
constexpr const char* kAskForTensors =
    " utilyze run --memory names the lines and layers that hold the tensors.";

void add_holders(const Report& report, const std::vector<LineShare>& holders, std::uint64_t all,
                 fmt::format_string<std::string, std::string> words, Finding& finding) {
  for (const LineShare& holder : holders | std::views::take(kMaxEvidence)) {
    const std::string who = report.lines.in_words(holder);
    if (who.empty() || (&holder != holders.data() && share(holder.amount, all) < kMinHolderPct)) {
      continue;
    }
    finding.evidence.push_back(fmt::format(words, bytes(holder.amount), std::string(who)));
    if (holder.at != SourceLine{} && std::ranges::count(finding.lines, holder.at) == 0) {
      finding.lines.push_back(holder.at);
    }
  }
}

}  // namespace

std::optional<Finding> memory_growth(const Report& report) {
  const auto worst = std::ranges::max_element(report.devices, {}, [](const DeviceRow& device) {
    return device.growth ? device.growth->step_bytes + 1 : 0;
  });
  const std::optional<MemoryGrowth> growth =
      worst == report.devices.end() ? std::nullopt : worst->growth;
  if (!growth) {
    return std::nullopt;
  }
  const std::optional<MemoryFailure>& failure = worst->failure;
  const bool is_pool = growth->holders.empty();
  Finding finding{
      .message = fmt::format("GPU memory grows by {} a step{}.", bytes(growth->step_bytes),
                             failure && failure->ends_work ? ", until it runs out" : ""),
      .evidence = {fmt::format(
          "{} reached {}{}", growth->is_of_tensors ? "live tensors" : "allocated memory",
          bytes(growth->last_bytes),
          report.devices.size() > 1 ? fmt::format(" on GPU {}", worst->id) : "")},
      .next_step = growth->is_of_tensors || is_pool
                       ? "Look for tensors that outlive their step, as in a list of outputs or a "
                         "sum of losses. Keep .item() or .detach().cpu() instead."
                       : "Free what that line allocates, or allocate it once."};
  add_holders(report, growth->holders, growth->step_bytes, "{} a step stays from {}", finding);
  if (failure) {
    finding.evidence.push_back(report.lines.in_words(*failure));
  }
  finding.next_step += is_pool ? kAskForTensors : "";
  return finding;
}

std::optional<Finding> out_of_memory(const Report& report) {
  for (const DeviceRow& device : report.devices) {
    const std::optional<MemoryFailure>& failure = device.failure;
    if (!failure || !failure->ends_work || device.growth) {
      continue;
    }
    Finding finding{.message = fmt::format("GPU {} ran out of memory.", device.id),
                    .evidence = {report.lines.in_words(*failure)},
                    .next_step = "Use a smaller batch or problem, or a narrower type."};
    if (failure->tensors) {
      add_holders(report, failure->tensors->holders, failure->tensors->bytes,
                  "{} of live tensors were from {}", finding);
    } else if (failure->asked.at != SourceLine{}) {
      finding.lines = {failure->asked.at};
    }
    finding.next_step +=
        !failure->tensors && device.memory && device.memory->is_pool ? kAskForTensors : "";
    return finding;
  }
  return std::nullopt;
}

}  // namespace utilyze

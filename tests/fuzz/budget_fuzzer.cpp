// The two files of the gate that people edit and commit: budgets, and saved reports or baselines.
#include "fuzz/require.h"
#include "gate/gate.h"
#include "gate/saved_runs.h"

namespace utilyze::fuzz {
namespace {

constexpr std::string_view kReport = R"json({"schema": 1, "complete": true,
  "devices": [{"name": "H200", "busy_ns": 9000000, "idle_ns": 1000000}],
  "kernels": [{"name": "gemm(float*)", "short_name": "gemm", "count": 90, "total_ns": 9000000,
               "sm_active": {"pct": 70, "source": "sampled", "error": 2},
               "shapes": [{"grid": [66, 1, 1], "block": [128, 1, 1], "registers": 64}]}]})json";

/// Also saves them as a `baseline`, if one is given.
Result<gate::Side> read_runs(std::string_view text, std::string* baseline = nullptr) {
  gate::Side runs;
  std::vector<std::string> entries;
  UTILYZE_TRY(gate::load_runs(text, [&](const gate::SavedRun& run) {
    runs.push_back(gate::run_of(run.report, run.lacks));
    entries.push_back(gate::baseline_entry(run));
  }));
  if (baseline != nullptr) {
    *baseline = gate::baseline_of(entries);
  }
  return runs;
}

const gate::Side& reference() {
  static const gate::Side kRuns = *read_runs(kReport);
  return kRuns;
}

void try_as_budget(std::string_view text) {
  const Result<gate::Budget> budget = gate::parse_budget(text);
  require(budget.ok() || !budget.status().message().empty(), "a refusal gives its reason");
  if (budget.ok() && budget->check_patterns({&reference()}).ok()) {
    const gate::Outcome outcome = gate::compare(reference(), reference(), *budget, false);
    require(outcome.verdict != gate::Verdict::kSlower, "no budget makes a run slower than itself");
    require(outcome.limits.empty() != budget->has_limits(), "limits are checked");
  }
}

void try_as_report(std::string_view text) {
  std::string saved;
  const Result<gate::Side> runs = read_runs(text, &saved);
  require(runs.ok() || !runs.status().message().empty(), "a refusal gives its reason");
  if (!runs.ok()) {
    return;
  }
  require(gate::compare(*runs, *runs, {}, true).verdict != gate::Verdict::kSlower,
          "runs are not slower than themselves");
  const Result<gate::Side> baseline = read_runs(saved);
  require(baseline.ok(), "a baseline can be read: " + baseline.status().message());
  for (const bool force : {false, true}) {
    require(gate::compare(*runs, reference(), {}, force).exit_status() ==
                gate::compare(*baseline, reference(), {}, force).exit_status(),
            "a baseline gives the verdict of its report");
  }
}

}  // namespace
}  // namespace utilyze::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = utilyze::fuzz::as_text(data, size);
  utilyze::fuzz::try_as_budget(text);
  utilyze::fuzz::try_as_report(text);
  return 0;
}

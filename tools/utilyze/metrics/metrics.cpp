// `utilyze metrics`: lists what the GPUs can count. It does not take their counters.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "nvidia/counters/metric_choice.h"
#include "nvidia/counters/own_cuda.h"
#include "nvidia/diagnosis.h"
#include "settings/settings.h"
#include "trace/unit_counters.h"
#include "utilyze/commands.h"

namespace utilyze::live {
namespace {

/// CUPTI's names for each key that one way of counting gives.
using FormsByKey = std::map<std::string, std::vector<std::string>, std::less<>>;

struct ChipMetrics {
  std::string chip;
  FormsByKey narrow{};
  FormsByKey wide{};   ///< The default set.
  FormsByKey named{};  ///< What UTILYZE_METRICS gets for a unit counter's key.
  FormsByKey exact{};
  std::vector<std::string> all{};
};

void add_forms(const nvidia::MetricSet& set, FormsByKey& forms) {
  for (const nvidia::Metric& metric : set.metrics()) {
    forms[metric.key] = metric.names;
  }
}

Result<ChipMetrics> metrics_of(const nvidia::Api& api, nvidia::MetricSet narrow) {
  Result<std::vector<std::string>> all = narrow.names_of_the_chip();
  UTILYZE_TRY(all.status());
  ChipMetrics found{.chip = narrow.chip(), .all = std::move(*all)};
  add_forms(narrow, found.narrow);
  add_forms(nvidia::add_default_units(api, std::move(narrow)), found.wide);
  for (const MetricInfo& unit : metric::kUnitCounters) {
    const auto choice = nvidia::choose_metrics(api, CUPTI_PROFILER_TYPE_PM_SAMPLING, found.chip,
                                               {std::string(unit.key)});
    if (choice.ok()) {
      add_forms(choice->set, found.named);
    }
  }
  if (const auto exact =
          nvidia::choose_metrics(api, CUPTI_PROFILER_TYPE_RANGE_PROFILER, found.chip, {});
      exact.ok()) {
    add_forms(exact->set, found.exact);
    for (const nvidia::MetricSet& set : nvidia::choose_exact_sets(api, exact->set)) {
      add_forms(set, found.exact);
    }
  }
  return found;
}

Result<std::vector<ChipMetrics>> metrics_of_each_chip() {
  const Result<nvidia::OwnCuda> cuda = nvidia::start_own_cuda();
  UTILYZE_TRY(cuda.status());
  const Result<nvidia::Api> api = nvidia::load_api(parse_settings(current_environment()).cupti);
  UTILYZE_TRY(api.status());
  std::vector<ChipMetrics> chips;
  for (const auto& [uuid, device] : cuda->ordinals) {
    Result<nvidia::MetricSet> narrow = nvidia::prepare_sampling(*api, device);
    UTILYZE_TRY(narrow.status());
    if (std::ranges::find(chips, narrow->chip(), &ChipMetrics::chip) == chips.end()) {
      Result<ChipMetrics> chip = metrics_of(*api, std::move(*narrow));
      UTILYZE_TRY(chip.status());
      chips.push_back(std::move(*chip));
    }
  }
  return chips.empty() ? Status::error("CUDA sees no GPU") : Result(std::move(chips));
}

const char* when_sampled(const ChipMetrics& chip, std::string_view key) {
  if (chip.narrow.contains(key)) {
    return "always";
  }
  if (chip.wide.contains(key)) {
    return "default";
  }
  return chip.named.contains(key) ? "if named" : "no";
}

std::string chip_text(const ChipMetrics& chip, bool lists_all) {
  if (lists_all) {
    return fmt::format("{}\n", fmt::join(chip.all, "\n"));
  }
  constexpr const char* kRow = "{:<17}{:<10}{:<7}{}\n";
  std::string text =
      fmt::format(kRow, chip.chip, "Sampled", "Exact", "Meaning, in percent of peak");
  for (const MetricInfo& info : metric::kNamed) {
    text += fmt::format(kRow, info.key, when_sampled(chip, info.key),
                        chip.exact.contains(info.key) ? "yes" : "no", info.description);
  }
  return text +
         fmt::format("UTILYZE_METRICS takes these keys, and the {} names that --all lists.\n",
                     chip.all.size());
}

nlohmann::ordered_json chip_json(const ChipMetrics& chip) {
  nlohmann::ordered_json json{{"chip", chip.chip}};
  for (const MetricInfo& info : metric::kNamed) {
    const auto names_in = [&](const FormsByKey& forms) {
      const auto found = forms.find(info.key);
      return found == forms.end() ? nlohmann::ordered_json()
                                  : nlohmann::ordered_json(found->second);
    };
    json["metrics"].push_back({{"key", info.key},
                               {"description", info.description},
                               {"narrow", names_in(chip.narrow)},
                               {"wide", names_in(chip.wide)},
                               {"named", names_in(chip.named)},
                               {"exact", names_in(chip.exact)}});
  }
  json["all"] = chip.all;
  return json;
}

}  // namespace

int metrics(const MetricsOptions& options) {
  const Result<std::vector<ChipMetrics>> chips = metrics_of_each_chip();
  if (!chips.ok()) {
    complain(nvidia::diagnose(chips.status()).cause + "; see utilyze doctor");
    return kFailure;
  }
  std::string text;
  nlohmann::ordered_json json{{"schema", 1}};
  for (const ChipMetrics& chip : *chips) {
    text += (text.empty() ? "" : "\n") + chip_text(chip, options.lists_all);
    json["chips"].push_back(chip_json(chip));
  }
  return print(options.format == Format::kJson ? json.dump(2) + "\n" : text) ? kFine : kFailure;
}

}  // namespace utilyze::live

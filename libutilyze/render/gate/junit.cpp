// The gate's outcome as JUnit XML: a regression is a failure, what cannot be judged an error, and
// what is inconclusive is skipped.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "render/format/escapes.h"
#include "render/gate/gate_report.h"

namespace utilyze::render {
namespace {

class Suite {
 public:
  /// `element` is empty for a pass.
  void add(const char* group, std::string name, const std::string& element,
           const std::string& message) {
    // Viewers merge cases of one name, and short names can repeat.
    if (const int seen = ++names_[group + name]; seen > 1) {
      name += fmt::format(" ({})", seen);
    }
    ++tests_;
    ++counts_[element];
    cases_ +=
        fmt::format(R"(    <testcase classname="utilyze.{}" name="{}")", group, for_xml(name));
    cases_ += element.empty()
                  ? "/>\n"
                  : fmt::format(">\n      <{0} message=\"{1}\">{1}</{0}>\n    </testcase>\n",
                                element, for_xml(message));
  }

  void add(const char* group, const gate::Change& change, bool is_strict) {
    const std::array elements{"", "", "failure", is_strict ? "error" : "skipped"};
    if (change.verdict) {
      add(group, change.label, elements.at(static_cast<std::size_t>(*change.verdict)),
          change.explanation);
    }
  }

  void write(std::ostream& out) {
    out << fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"utilyze\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n"
        "{}  </testsuite>\n</testsuites>\n",
        tests_, counts_["failure"], counts_["error"], counts_["skipped"], cases_);
  }

 private:
  std::string cases_;
  int tests_ = 0;
  std::map<std::string, int> counts_;
  std::map<std::string, int> names_;
};

}  // namespace

void write_junit(const gate::Outcome& outcome, std::ostream& out) {
  Suite suite;
  const bool is_strict = outcome.is_strict && outcome.verdict == gate::Verdict::kInconclusive;
  for (const std::string& obstacle : outcome.obstacles) {
    suite.add("runs", "comparable", outcome.judged ? "skipped" : "error", obstacle);
  }
  const auto is_open = [](const gate::Change& change) {
    return change.verdict == gate::Verdict::kInconclusive;
  };
  if (outcome.verdict == gate::Verdict::kInconclusive &&
      std::ranges::none_of(outcome.totals, is_open) &&
      std::ranges::none_of(outcome.kernels, is_open)) {
    suite.add("runs", "same work", is_strict ? "error" : "skipped",
              fmt::to_string(fmt::join(outcome.notes, " ")));
  }
  for (const gate::Change& change : outcome.totals) {
    suite.add("totals", change, is_strict);
  }
  for (const gate::KernelChange& change : outcome.kernels) {
    if (!change.below_floor) {
      suite.add("kernels", change, is_strict);
    }
  }
  for (const gate::LimitResult& result : outcome.limits) {
    constexpr std::array kElements{"", "failure", "error"};
    suite.add("budget", result.kernel + (result.kernel.empty() ? "" : ": ") + result.key,
              kElements.at(static_cast<std::size_t>(result.check)), describe(result));
  }
  suite.write(out);
}

}  // namespace utilyze::render

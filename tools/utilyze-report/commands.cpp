#include "utilyze-report/commands.h"

#include <iostream>

#include "analysis/analyzer.h"
#include "import/input.h"
#include "import/text_writer.h"
#include "trace/schema.h"
#include "trace/text.h"
#include "trace/vocabulary.h"
#include "trace/writer.h"
#include "utilyze-report/json_report.h"
#include "utilyze-report/output.h"
#include "utilyze-report/text_report.h"

namespace utilyze::commands {
namespace {

void warn_incomplete(const std::string& path) {
  complain("warning: " + path +
           " is incomplete (cut off, damaged or stopped early); using what is intact");
}

/// Passes every record on, and notices whether they amount to a whole trace.
class Relay : public trace::UniformVisitor<Relay> {
 public:
  explicit Relay(Visitor& to) : to_(to) {}

  template <class Record>
  void handle(const Record& record) {
    if constexpr (std::is_same_v<Record, Loss>) {
      whole = whole && !loss::makes_incomplete(record.kind);
    }
    trace::deliver(to_, record);
  }

  bool whole = true;

 private:
  Visitor& to_;
};

void copy_records(import::Input& from, Visitor& to) {
  Relay relay(to);
  from.reader.read_all(relay);
  if (!relay.whole) {
    warn_incomplete(from.path);
  }
}

Result<std::vector<import::Input>> open_all(const Options& options, render::OutputRules& rules) {
  std::vector<std::string> warnings;
  Result<std::vector<import::Input>> inputs = import::open_inputs(options.inputs, warnings);
  for (const std::string& warning : warnings) {
    complain("warning: " + warning);
  }
  UTILYZE_TRY(inputs.status());
  for (const import::Input& input : *inputs) {
    rules.inputs.push_back(input.path);
  }
  return inputs;
}

Result<import::Input> open_one(const Options& options, render::OutputRules& rules) {
  Result<std::vector<import::Input>> inputs = open_all(options, rules);
  UTILYZE_TRY(inputs.status());
  if (inputs->size() != 1) {
    return Status::error(options.inputs.front() + " holds " + std::to_string(inputs->size()) +
                         " traces; name one of them");
  }
  return std::move(inputs->front());
}

}  // namespace

void complain(std::string_view message) {
  std::cerr << "utilyze-report: " << trace::printable(message) << '\n';
}

Status report(const Options& options) {
  render::OutputRules rules;
  Result<std::vector<import::Input>> inputs = open_all(options, rules);
  UTILYZE_TRY(inputs.status());
  std::vector<analysis::NamedReader> readers;
  for (import::Input& input : *inputs) {
    readers.push_back({input.path, &input.reader});
  }
  const analysis::Report result = analysis::analyze(readers);
  for (const std::string& path : result.incomplete_paths) {
    warn_incomplete(path);
  }
  return render::write_output(options.output, rules, [&](std::ostream& out) {
    if (options.format == "json") {
      render::write_json(result, out);
    } else {
      render::write_text(result, {render::wants_colour(options.output), options.top}, out);
    }
  });
}

Status dump(const Options& options) {
  render::OutputRules rules;
  Result<import::Input> input = open_one(options, rules);
  UTILYZE_TRY(input.status());
  return render::write_output(options.output, rules, [&](std::ostream& out) {
    copy_records(*input, *import::make_text_writer(out));
  });
}

Status convert(const Options& options) {
  render::OutputRules rules{.inputs = {}, .keep_existing = true};
  Result<import::Input> input = open_one(options, rules);
  UTILYZE_TRY(input.status());
  return render::write_output(options.output, rules, [&](std::ostream& out) {
    trace::Writer writer([&](const trace::EncodedBytes& chunk) {
      out << chunk.bytes;
      return std::nullopt;
    });
    copy_records(*input, writer.records());
    writer.finish();
  });
}

}  // namespace utilyze::commands

#include "utilyze-report/commands.h"

#include <iostream>

#include "analysis/analyzer.h"
#include "base/output.h"
#include "base/text.h"
#include "common/reading.h"
#include "common/terminal.h"
#include "import/block.h"
#include "import/text/writer.h"
#include "render/export/export.h"
#include "render/html/html.h"
#include "render/memory/memory_document.h"
#include "render/report/csv_report.h"
#include "render/report/json_report.h"
#include "render/report/text_report.h"
#include "render/report/view.h"
#include "trace/losses.h"
#include "trace/schema.h"
#include "trace/writer.h"
#include "utilyze-report/follow.h"

namespace utilyze::commands {
namespace {

/// Passes every record on, and notices whether the trace is complete.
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
    warn_incomplete(from.path, complain);
  }
}

Result<import::Input> open_one(const Options& options, OutputRules& rules) {
  Result<import::Run> run = open_traces(options.inputs, rules.inputs, complain);
  UTILYZE_TRY(run.status());
  if (run->inputs.size() != 1) {
    return Status::error(options.inputs.front() + " holds " + std::to_string(run->inputs.size()) +
                         " traces; name one of them");
  }
  return std::move(run->inputs.front());
}

/// Calls `write(report, inputs, out)`.
template <class Write>
Status analyze_and_write(const Options& options, const analysis::Options& what,
                         const Write& write) {
  OutputRules rules;
  Result<import::Run> run = open_traces(options.inputs, rules.inputs, complain);
  UTILYZE_TRY(run.status());
  Report result = analyze_run(*run, what, complain);
  if (!result.why_empty.empty()) {
    return Status::error("nothing is selected by \"" + result.selection +
                         "\": " + result.why_empty);
  }
  return write_output(options.output, rules,
                      [&](std::ostream& out) { write(result, run->inputs, out); });
}

render::TextStyle text_style(const Options& options) {
  render::TextStyle style = text_style_for(options.output);
  style.markdown = options.format == Format::kMarkdown;
  return style;
}

}  // namespace

void complain(std::string_view message) {
  std::cerr << "utilyze-report: " << printable(message) << '\n';
}

void write_document(const render::Document& document, std::size_t top, const Options& options,
                    std::ostream& out) {
  if (options.format == Format::kCsv) {
    render::write_as_csv(document, out);
  } else {
    render::write_as_text(document, top, text_style(options), out);
  }
}

Status report(const Options& options) {
  const Selection& selection = options.selection;
  return analyze_and_write(
      options, {.selection = selection, .keep_all_steps = options.by == render::TableId::kStep},
      [&](auto& result, auto& inputs, std::ostream& out) {
        if (!options.name.empty()) {
          render::filter_kernels(result, options.name);
        }
        render::sort_rows(result, options.sort);
        if (options.format == Format::kJson) {
          render::write_json(result, {options.by}, out);
        } else if (options.format == Format::kCsv) {
          render::write_csv(result, {options.by, options.top.value_or(0), options.sort}, out);
        } else if (options.format == Format::kHtml) {
          render::write_html_report(result, inputs, {selection.from_ns, selection.until_ns}, out);
        } else {
          render::write_text(result,
                             {options.by, options.top.value_or(render::kDefaultTop), options.sort,
                              !options.name.empty()},
                             text_style(options), out);
        }
      });
}

Status memory(const Options& options) {
  if (options.follow) {
    return options.inputs.size() == 1 &&
                   (options.format == Format::kText || options.format == Format::kJson)
               ? follow_migrations(options.inputs.front(), options.format == Format::kJson,
                                   options.address, std::cout)
               : Status::error("--follow takes one trace, and writes text or json");
  }
  const analysis::Options detail{.memory_in_detail = true,
                                 .watched_address = options.address,
                                 .selection = {.own = options.selection.own}};
  return analyze_and_write(
      options, detail, [&](const auto& result, auto& inputs, std::ostream& out) {
        if (options.format == Format::kJson) {
          render::write_memory_json(result, options.address.has_value(), out);
          return;
        }
        if (options.format == Format::kHtml) {
          render::write_html_memory(result, options.address, inputs, out);
        } else {
          write_document(render::memory_document(result, {options.address}),
                         options.address ? 0 : options.top.value_or(render::kDefaultTop), options,
                         out);
        }
      });
}

Status export_records(const Options& options) {
  OutputRules rules;
  Result<import::Run> run = open_traces(options.inputs, rules.inputs, complain);
  UTILYZE_TRY(run.status());
  return render::write_export(options.export_format, analyze_run(*run, {}, complain), run->inputs,
                              options.output, rules);
}

Status dump(const Options& options) {
  OutputRules rules;
  Result<import::Input> input = open_one(options, rules);
  UTILYZE_TRY(input.status());
  return write_output(options.output, rules, [&](std::ostream& out) {
    copy_records(*input, *import::make_text_writer(out));
  });
}

Status convert(const Options& options) {
  OutputRules rules{.inputs = {}, .keep_existing = true};
  Result<import::Input> input = open_one(options, rules);
  UTILYZE_TRY(input.status());
  std::optional<import::Block> block;
  if (options.block) {
    const Result<import::Block> found = import::find_block(input->reader, *options.block);
    UTILYZE_TRY(found.status());
    block = *found;
  }
  return write_output(options.output, rules, [&](std::ostream& out) {
    trace::Writer writer([&](const trace::EncodedBytes& chunk) {
      out << chunk.bytes;
      return std::nullopt;
    });
    if (block) {
      import::copy_block(input->reader, *block, writer.records());
    } else {
      copy_records(*input, writer.records());
    }
    writer.finish();
  });
}

}  // namespace utilyze::commands

#include "render/export/export.h"

#include "render/export/formats.h"

namespace utilyze::render {

analysis::AnalysedTraces traces_of(const Report& report, std::vector<import::Input>& inputs) {
  analysis::AnalysedTraces traces{{}, report.device_ids};
  for (import::Input& input : inputs) {
    traces.readers.push_back(&input.reader);
    traces.paths.push_back(input.path);
  }
  return traces;
}

Status write_export(ExportFormat format, const Report& report, std::vector<import::Input>& inputs,
                    const std::string& path, const OutputRules& rules) {
  Status made;
  const Status written = write_output(path, rules, [&](std::ostream& out) {
    if (format == ExportFormat::kPerfetto) {
      write_perfetto(report, traces_of(report, inputs), out);
    } else if (format == ExportFormat::kSqlite) {
      made = write_sqlite(report, traces_of(report, inputs), path, out);
    } else if (format == ExportFormat::kPprof) {
      made = write_pprof(report, out);
    } else {
      write_folded(report, out);
    }
    if (!made.ok()) {
      out.setstate(std::ios::failbit);  // So that no file appears.
    }
  });
  return made.ok() ? written : Status::error("cannot write " + path + ": " + made.message());
}

}  // namespace utilyze::render

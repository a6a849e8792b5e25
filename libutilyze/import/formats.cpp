#include "import/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "base/error_codes.h"
#include "import/foreign_files.h"

namespace utilyze::import {
namespace {

struct ImportFormat {
  std::string_view name;  ///< With its article.
  bool (*detect)(const Source& source) = nullptr;
  Status (*read)(const Source& source, Visitor& out) = nullptr;
};

// The first row that detects a file takes it. Any JSON may be a Chrome trace, so that row is last.
constexpr auto kFormats = std::to_array<ImportFormat>({
    {"a utilyze trace", is_text_form, read_text_form},
    {"an nvprof database", is_nvprof_database, read_nvprof_database},
    {"an Nsight Systems SQLite export", is_nsys_export, read_nsys_export},
    {"a JSON trace of rocprofv3", is_rocprof_json, read_rocprof_json},
    {"a kernel_trace.csv of rocprofv3", is_rocprof_kernel_trace, read_rocprof_kernel_trace},
    {"a PyTorch profiler trace", is_json, read_pytorch_trace},
});

std::string readable_formats() {
  std::vector<std::string_view> names;
  std::ranges::transform(kFormats, std::back_inserter(names), &ImportFormat::name);
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace

Status read_any_format(const Source& source, Visitor& out) {
  for (const ImportFormat& format : kFormats) {
    if (&format == &kFormats.back()) {
      UTILYZE_TRY(refuse_if_foreign(source));  // Some of those are JSON too.
    }
    if (format.detect(source)) {
      return format.read(source, out);
    }
  }
  return Status::error(
      source.database != nullptr
          ? "an SQLite database, but not an export of Nsight Systems or a database of nvprof"
          : "not " + readable_formats(),
      kNotATrace);
}

}  // namespace utilyze::import

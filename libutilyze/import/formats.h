// The kinds of file that can be read as a trace. Each has its reader in a folder of its own.
#pragma once

#include <utilyze/records.h>
#include <utilyze/status.h>

#include <string>
#include <string_view>

#include "import/common/database.h"
#include "import/common/input_stream.h"

namespace utilyze::import {

/// An open file of a format that is not yet known. It has either a database or a stream.
struct Source {
  std::string path{};
  Database* database = nullptr;
  InputStream* stream = nullptr;
  /// The first block of the stream, gunzipped, from its first byte that is not white space.
  std::string_view head{};
};

/// Reads `source` as the first format that detects it. Fails with kNotATrace if there is none.
Status read_any_format(const Source& source, Visitor& out);

/// Whether the file begins with a JSON object that has a "type", and no "traceEvents".
bool is_text_form(const Source& source);
/// A wrong line fails with its number and the field at fault, except a last line that is merely cut
/// short, which is a loss. Lines of unknown types are counted as a loss; unknown fields are
/// ignored.
Status read_text_form(const Source& source, Visitor& out);

bool is_nvprof_database(const Source& source);
Status read_nvprof_database(const Source& source, Visitor& out);

bool is_nsys_export(const Source& source);
Status read_nsys_export(const Source& source, Visitor& out);

bool is_rocprof_json(const Source& source);
Status read_rocprof_json(const Source& source, Visitor& out);

bool is_rocprof_kernel_trace(const Source& source);
/// Also reads the tables that rocprofv3 wrote beside the file.
Status read_rocprof_kernel_trace(const Source& source, Visitor& out);

/// Whether the file begins as JSON does. Only reading it shows whether it is a trace.
inline bool is_json(const Source& source) {
  return source.head.starts_with('{') || source.head.starts_with('[');
}
Status read_pytorch_trace(const Source& source, Visitor& out);

}  // namespace utilyze::import

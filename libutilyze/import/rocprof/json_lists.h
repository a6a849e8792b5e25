// Streams rocprofv3's JSON, which is an object of lists for each process, one element at a time.
#pragma once

#include <utilyze/status.h>

#include <string_view>

#include "base/pinned.h"
#include "import/common/chrome_json.h"
#include "import/common/input_stream.h"

namespace utilyze::import::rocprof {

/// The document's only key. Its value is the list of processes.
inline constexpr std::string_view kJsonKey = "rocprofiler-sdk-tool";

/// Paths count from the process, as in "metadata/pid" and "buffer_records/hip_api".
class ListListener : Pinned {
 public:
  virtual ~ListListener() = default;

  virtual void on_process() = 0;
  /// A scalar that is in no object of a list. A list of scalars gives each under its own path.
  virtual void on_value(std::string_view path, std::string_view value) = 0;
  /// An object in a list. Of the lists within it, only "operations" is kept: "operations/0".
  virtual void on_element(std::string_view list, const chrome::Fields& element) = 0;
};

Result<chrome::Ending> parse_lists(InputStream& in, ListListener& listener);

}  // namespace utilyze::import::rocprof

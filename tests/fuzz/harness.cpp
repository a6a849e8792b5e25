#include "fuzz/harness.h"

#include <sys/mman.h>

#include <set>
#include <sstream>

#include "analysis/analyzer.h"
#include "base/file.h"
#include "findings/findings.h"
#include "fuzz/require.h"
#include "import/input.h"
#include "import/text/writer.h"

namespace utilyze::fuzz {

Result<TraceReader> open_bytes(std::string_view bytes) {
  const File file(memfd_create("input", MFD_CLOEXEC));
  require(write_all(file.descriptor(), bytes).ok(), "the input can be stored");
  const std::string path = "/proc/self/fd/" + std::to_string(file.descriptor());
  Result<TraceReader> reader = import::open_input(path);
  require(reader.ok() || reader.status().message().size() > (path + ": ").size(),
          "a refusal gives its reason");
  return reader;
}

void analyse(TraceReader& reader) {
  for (const analysis::Options& options :
       {analysis::Options{}, analysis::Options{.memory_in_detail = true},
        analysis::Options{.selection = {.range = "s*", .from_ns = 1000}}}) {
    reader.rewind();
    const Report report = with_findings(analysis::analyze({{"input", &reader}}, options));
    std::uint64_t by_device = 0;
    for (const DeviceRow& device : report.devices) {
      require(device.busy_ns <= device.span_ns, "a GPU is busy for no longer than its span");
      by_device += device.kernel_count;
    }
    std::uint64_t by_name = 0;
    for (const KernelRow& kernel : report.kernels) {
      require(kernel.timing.min_ns <= kernel.timing.max_ns &&
                  kernel.timing.max_ns <= kernel.timing.total_ns,
              "the shortest launch, the longest and the total are in that order");
      by_name += kernel.timing.count;
    }
    require(by_name == by_device, "every kernel counts once by name and once by GPU");
  }
}

std::string sorted_dump(TraceReader& reader) {
  std::stringstream text;
  reader.rewind();
  reader.read_all(*import::make_text_writer(text));
  std::multiset<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    lines.insert(line);
  }
  std::string sorted;
  for (const std::string& line : lines) {
    sorted += line + '\n';
  }
  return sorted;
}

void check_round_trip(TraceReader& reader) {
  const std::string dump = sorted_dump(reader);
  Result<TraceReader> again = open_bytes(dump);
  require(again.ok(), "a dump can be read: " + again.status().message());
  require(sorted_dump(*again) == dump, "dump then convert loses nothing");
}

}  // namespace utilyze::fuzz

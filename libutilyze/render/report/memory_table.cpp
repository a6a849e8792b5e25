// The table of who holds device memory.
#include <fmt/format.h>

#include "render/report/tables.h"

namespace utilyze::render {
namespace {

struct MemoryRow {
  std::string label;
  std::uint64_t bytes = 0;
};

void add_peak(const Report& report, const std::string& label, const MemoryPeak& peak,
              bool with_holders, std::vector<MemoryRow>& rows) {
  rows.push_back({label, peak.bytes});
  for (const LineShare& holder : peak.holders) {
    if (const std::string who = report.lines.in_words(holder);
        with_holders && !who.empty() && share(holder.amount, peak.bytes) >= 1) {
      rows.push_back({"· " + who, holder.amount});
    }
  }
}

}  // namespace

Listing list_memory_peaks(const Report& report, std::size_t top, Output output) {
  const bool has_room = report.devices.size() == 1 || output == Output::kPage;
  std::vector<MemoryRow> rows;
  std::vector<Span> notes;
  bool lacks_tensors = false;
  for (const DeviceRow& device : first_of(report.devices, top)) {
    const std::string gpu = fmt::format("GPU {}", device.id);
    if (device.memory) {
      add_peak(report, gpu, *device.memory, has_room, rows);
      lacks_tensors = lacks_tensors || (device.memory->is_pool && !device.tensors);
    }
    if (device.tensors) {
      add_peak(report, gpu + ", live tensors", *device.tensors, has_room, rows);
    }
    if (const std::optional<MemoryFailure>& failure = device.failure) {
      if (failure->tensors) {
        add_peak(report, gpu + ", live tensors when memory ran out", *failure->tensors, has_room,
                 rows);
      }
      notes.push_back({fmt::format("On {}, {}{}.", gpu, report.lines.in_words(*failure),
                                   failure->ends_work ? "" : ", but the program went on"),
                       Tone::kWarning});
    }
  }
  if (lacks_tensors) {
    notes.push_back(
        {"That is a caching allocator's pool. For PyTorch, utilyze run --memory says "
         "which lines and layers hold its tensors.",
         Tone::kFaint});
  }
  const Columns<MemoryRow> columns{
      {{.heading = "Device memory at its peak", .kind = Kind::kName}, &MemoryRow::label},
      {{.heading = "Allocated", .kind = Kind::kBytes}, &MemoryRow::bytes}};
  return {tabulate(columns, rows, output), notes};
}

}  // namespace utilyze::render

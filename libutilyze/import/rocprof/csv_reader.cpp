// Reads a kernel trace and the tables beside it. Their columns changed with nearly every release,
// so all are found by heading, and few are required.
#include <fcntl.h>

#include <algorithm>

#include "base/numbers.h"
#include "import/common/amd.h"
#include "import/common/csv.h"
#include "import/common/event_spool.h"
#include "import/formats.h"
#include "import/rocprof/files.h"
#include "import/rocprof/recording.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::import {
namespace rocprof {
namespace {

using Column = CsvTable::Column;

/// Releases write "2", "Agent 2" or, under --agent-index type-relative, "GPU 0".
AgentId agent_in(CsvTable& table, Column column) {
  const std::string_view text = table.text(column);
  if (text.starts_with("CPU ")) {
    return {};
  }
  const bool counts_gpus = text.starts_with("GPU ");
  const std::optional<std::uint32_t> number =
      counts_gpus || text.starts_with("Agent ")
          ? parse_whole<std::uint32_t>(text.substr(text.find(' ') + 1))
          : narrow<std::uint32_t>(table.number(column));
  if (!number) {
    table.reject(column, "which names no agent");
  }
  return {counts_gpus ? AgentId::Kind::kGpu : AgentId::Kind::kAgent, number.value_or(0)};
}

/// Later releases put "MEMORY_COPY_" before these words.
CopyKind direction_in(CsvTable& table, Column column) {
  for (const auto& [words, kind] : {std::pair("HOST_TO_DEVICE", CopyKind::kHostToDevice),
                                    {"DEVICE_TO_HOST", CopyKind::kDeviceToHost},
                                    {"DEVICE_TO_DEVICE", CopyKind::kDeviceToDevice},
                                    {"HOST_TO_HOST", CopyKind::kHostToHost}}) {
    if (table.text(column).ends_with(words)) {
      return kind;
    }
  }
  return CopyKind::kUnknown;
}

struct SizeColumns {
  SizeColumns(const CsvTable& table, const std::string& name)
      : x(table.column(name + "_X")), y(table.column(name + "_Y")), z(table.column(name + "_Z")) {}

  Dim3 read(CsvTable& table) const {
    return dim3_of(table.number(x), table.number(y), table.number(z));
  }

  Column x;
  Column y;
  Column z;
};

/// The columns that all tables of events have.
struct EventColumns {
  explicit EventColumns(CsvTable& table)
      : start(table.require("Start_Timestamp")),
        end(table.require("End_Timestamp")),
        correlation(table.column("Correlation_Id")),
        stream(table.column("Stream_Id")),
        guid(table.column("Guid")) {}

  Interval time(CsvTable& table) const {
    const std::optional<std::int64_t> first = table.number(start);
    return interval_of(first, table.number(end));
  }

  Column start;
  Column end;
  Column correlation;
  Column stream;
  Column guid;
};

/// Spreadsheets keep 15 digits, and a host's clock has 16 once it has been up for twelve days.
bool looks_rounded(const Recording& recording) {
  constexpr std::int64_t kSixteenDigits = 1'000'000'000'000'000;
  constexpr std::size_t kMinKernels = 3;
  return recording.dispatches.size() >= kMinKernels &&
         std::ranges::all_of(recording.dispatches, [](const Dispatch& dispatch) {
           const auto [start, end] = dispatch.time;
           return start >= kSixteenDigits && start % 10 == 0 && end % 10 == 0;
         });
}

class TableReader {
 public:
  Status read(const Source& source, Visitor& out) {
    CsvTable kernels(*source.stream, "Kernel_Name");
    UTILYZE_TRY(read_table(kernels, &TableReader::read_kernels));
    if (recordings_.empty()) {
      recording_of("");
    }
    recordings_.front().pid = parse_whole<std::uint32_t>(prefix_of(source.path)).value_or(0);
    recordings_.front().collected_counters =
        !table_beside(source.path, "counter_collection.csv").empty();
    UTILYZE_TRY(read_other_tables(source.path));
    UTILYZE_TRY(rocprof::deliver(recordings_, out));
    if (cut_off_) {
      out.on_loss({loss::kCutOff, 1});
    }
    if (std::ranges::all_of(recordings_, looks_rounded)) {
      out.on_notice({source::kActivity, "times_rounded",
                     "Every time ends in 0. A spreadsheet may have cut them to 15 digits, which "
                     "changes durations by some nanoseconds.",
                     "Use the file as rocprofv3 wrote it."});
    }
    return {};
  }

 private:
  using ReadRows = void (TableReader::*)(CsvTable&);

  Status read_table(CsvTable& table, ReadRows read_rows) {
    (this->*read_rows)(table);
    cut_off_ = cut_off_ || table.cut_off();
    return table.status();
  }

  Status read_beside(const std::string& kernel_trace, std::string_view name,
                     std::string_view known_heading, ReadRows read_rows) {
    const std::string path = table_beside(kernel_trace, name);
    if (path.empty()) {
      return {};
    }
    Result<File> file = File::open(path, O_RDONLY);
    UTILYZE_TRY(file.status());
    InputStream in(std::move(*file));
    CsvTable table(in, known_heading);
    const Status read = read_table(table, read_rows);
    return read.ok() ? read : Status::error(path + " beside it: " + read.message());
  }

  Status read_other_tables(const std::string& path) {
    UTILYZE_TRY(read_beside(path, "agent_info.csv", "Agent_Type", &TableReader::read_agents));
    UTILYZE_TRY(read_beside(path, "memory_copy_trace.csv", "Direction", &TableReader::read_copies));
    for (const char* name : {"marker_api_trace.csv", "regions_trace.csv", "hip_api_trace.csv",
                             "hsa_api_trace.csv", "rccl_api_trace.csv"}) {
      UTILYZE_TRY(read_beside(path, name, "Function", &TableReader::read_calls));
    }
    return {};
  }

  /// `rocpd convert` writes several processes into one table, and tells them apart by a GUID.
  Recording& recording_of(std::string_view guid) {
    if (guid.empty() && !recordings_.empty()) {
      return recordings_.front();
    }
    auto found = by_guid_.find(guid);
    if (found == by_guid_.end()) {
      found = by_guid_.emplace(guid, &recordings_.emplace_back()).first;
    }
    return *found->second;
  }

  void read_kernels(CsvTable& table) {
    const Column name = table.require("Kernel_Name");
    const Column agent = table.require("Agent_Id");
    const EventColumns event(table);
    const Column queue = table.column("Queue_Id");
    const SizeColumns workgroup(table, "Workgroup_Size");
    const SizeColumns grid(table, "Grid_Size");
    const Column registers = table.column("VGPR_Count");
    const Column accumulators = table.column("Accum_VGPR_Count");
    const Column older_lds = table.column("Group_Segment_Size");
    const Column lds = older_lds ? older_lds : table.column("LDS_Block_Size");
    while (table.next()) {
      Recording& recording = recording_of(table.text(event.guid));
      const Dim3 block = workgroup.read(table);
      const Shape shape{
          .name = table.text(name),
          .grid = amd::blocks_in(grid.read(table), block),
          .block = block,
          .registers = registers_from(table.number(registers), table.number(accumulators)),
          .shared_bytes = narrow<std::uint32_t>(table.number(lds))};
      recording.dispatches.push_back({.time = event.time(table),
                                      .agent = agent_in(table, agent),
                                      .shape = recording.shapes.intern(shape),
                                      .correlation = id_from(table.number(event.correlation)),
                                      .queue = id_from(table.number(queue)),
                                      .stream = id_from(table.number(event.stream))});
    }
  }

  void read_agents(CsvTable& table) {
    const Column type = table.require("Agent_Type");
    const Column node = table.require("Node_Id");
    const Column logical_node = table.column("Logical_Node_Id");
    const Column product = table.column("Product_Name");
    const Column architecture = table.column("Name");
    const Column hive = table.column("Hive_Id");
    const Column gpu = table.column("Gpu_Id");
    const Column guid = table.column("Guid");
    while (table.next()) {
      recording_of(table.text(guid))
          .agents.push_back({.is_gpu = table.text(type) == "GPU",
                             .key = narrow<std::uint64_t>(table.number(logical_node)),
                             .node = narrow<std::uint64_t>(table.number(node)),
                             .product = std::string(table.text(product)),
                             .architecture = std::string(table.text(architecture)),
                             .driver_id = driver_id_of(table.text(hive), table.text(gpu))});
    }
  }

  void read_copies(CsvTable& table) {
    const Column direction = table.require("Direction");
    const Column from = table.require("Source_Agent_Id");
    const Column to = table.require("Destination_Agent_Id");
    const Column bytes = table.column("Bytes");
    const EventColumns event(table);
    recordings_.front().traced_copies = true;
    while (table.next()) {
      recording_of(table.text(event.guid))
          .transfers.push_back({.time = event.time(table),
                                .from = agent_in(table, from),
                                .to = agent_in(table, to),
                                .kind = direction_in(table, direction),
                                .bytes = narrow<std::uint64_t>(table.number(bytes)),
                                .correlation = id_from(table.number(event.correlation)),
                                .stream = id_from(table.number(event.stream))});
    }
  }

  void read_calls(CsvTable& table) {
    const Column domain = table.require("Domain");
    const Column function = table.require("Function");
    const Column process = table.column("Process_Id");
    const Column thread = table.column("Thread_Id");
    const EventColumns event(table);
    while (table.next()) {
      Recording& recording = recording_of(table.text(event.guid));
      if (const std::uint32_t pid = id_from(table.number(process)); pid != 0) {
        recording.pid = pid;
      }
      const Interval time = event.time(table);
      const std::uint32_t thread_id = id_from(table.number(thread));
      if (table.text(domain).starts_with("MARKER")) {
        recording.markers.push_back({time, std::string(table.text(function)), thread_id});
      } else {
        recording.calls.push_back(
            {time.start, id_from(table.number(event.correlation)), thread_id});
      }
    }
  }

  std::deque<Recording> recordings_;
  std::map<std::string, Recording*, std::less<>> by_guid_;
  bool cut_off_ = false;
};

}  // namespace
}  // namespace rocprof

// The table of counters has a row for each counter of a kernel, and rocprofv2 has no agents.
bool is_rocprof_kernel_trace(const Source& source) {
  const auto has = [&](std::string_view heading) {
    return has_csv_headings(source.head, {"Kernel_Name", heading});
  };
  const bool lacks_only_names = has_csv_headings(source.head, {"Agent_Id", "Kernel_Id"});
  return (has("Agent_Id") || lacks_only_names || (has("Start_Timestamp") && !has("GPU_ID"))) &&
         !has("Counter_Name");
}

Status read_rocprof_kernel_trace(const Source& source, Visitor& out) {
  return rocprof::TableReader().read(source, out);
}

}  // namespace utilyze::import

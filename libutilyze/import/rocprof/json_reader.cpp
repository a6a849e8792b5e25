// Reads rocprofv3's results.json.
#include <fmt/format.h>

#include <array>

#include "base/decimal.h"
#include "base/numbers.h"
#include "import/common/amd.h"
#include "import/common/event_spool.h"
#include "import/formats.h"
#include "import/rocprof/json_lists.h"
#include "import/rocprof/recording.h"
#include "trace/losses.h"

namespace utilyze::import {
namespace rocprof {
namespace {

using chrome::Fields;

Interval time_in(const Fields& record) {
  return interval_of(record.number("start_timestamp"), record.number("end_timestamp"));
}

std::uint32_t correlation_number_in(const Fields& record) {
  return id_from(record.number("correlation_id/internal"));
}

AgentId agent_at(const Fields& record, std::string_view path) {
  const std::optional<std::uint64_t> handle = parse_whole<std::uint64_t>(record.text(path));
  return handle ? AgentId{AgentId::Kind::kAgent, *handle} : AgentId{};
}

/// As rocminfo prints it: the first eight bytes, as a little-endian number.
std::string uuid_in(const Fields& agent) {
  std::uint64_t number = 0;
  for (int byte = 7; byte >= 0; --byte) {
    number = number << 8U | id_from(agent.number(fmt::format("uuid/bytes/value{}", byte)));
  }
  return number == 0 ? "" : fmt::format("GPU-{:016x}", number);
}

Agent agent_from(const Fields& agent) {
  constexpr std::int64_t kGpuType = 2;
  return {.is_gpu = agent.number("type") == kGpuType,
          .key = parse_whole<std::uint64_t>(agent.text("id/handle")),
          .product = std::string(agent.text("product_name")),
          .architecture = std::string(agent.text("name")),
          .uuid = uuid_in(agent),
          .driver_id = driver_id_of(agent.text("hive_id"), agent.text("gpu_id"))};
}

Symbol symbol_from(const Fields& symbol) {
  const std::string_view mangled = symbol.text("kernel_name");
  return {std::string(mangled.empty() ? symbol.text("formatted_kernel_name") : mangled),
          registers_from(symbol.number("arch_vgpr_count"), symbol.number("accum_vgpr_count"))};
}

Dispatch dispatch_from(const Fields& record, trace::ShapeTable& shapes) {
  const Dim3 block = dim3_of(record.number("dispatch_info/workgroup_size/x"),
                             record.number("dispatch_info/workgroup_size/y"),
                             record.number("dispatch_info/workgroup_size/z"));
  const Dim3 threads = dim3_of(record.number("dispatch_info/grid_size/x"),
                               record.number("dispatch_info/grid_size/y"),
                               record.number("dispatch_info/grid_size/z"));
  const Shape shape{
      .name = record.text("dispatch_info/kernel_id"),
      .grid = amd::blocks_in(threads, block),
      .block = block,
      .shared_bytes = narrow<std::uint32_t>(record.number("dispatch_info/group_segment_size"))};
  return {.time = time_in(record),
          .agent = agent_at(record, "dispatch_info/agent_id/handle"),
          .shape = shapes.intern(shape),
          .correlation = correlation_number_in(record),
          .queue = id_from(record.number("dispatch_info/queue_id/handle")),
          .stream = id_from(record.number("stream_id/handle"))};
}

Transfer transfer_from(const Fields& record) {
  constexpr std::array kByOperation{CopyKind::kUnknown, CopyKind::kHostToHost,
                                    CopyKind::kHostToDevice, CopyKind::kDeviceToHost,
                                    CopyKind::kDeviceToDevice};
  const std::uint32_t operation = id_from(record.number("operation"));
  return {.time = time_in(record),
          .from = agent_at(record, "src_agent_id/handle"),
          .to = agent_at(record, "dst_agent_id/handle"),
          .kind = kByOperation.at(operation < kByOperation.size() ? operation : 0),
          .bytes = narrow<std::uint64_t>(record.number("bytes")),
          .correlation = correlation_number_in(record),
          .stream = id_from(record.number("stream_id/handle"))};
}

/// A marker's name is in one of two tables of strings, which may come after it.
class MarkerNames {
 public:
  void add_message(const Fields& entry) {
    messages_[id_from(entry.number("key"))] = entry.text("value");
  }

  /// The kinds of record come in the order of their numbers, which differ between releases.
  void add_kind(const Fields& kind) {
    for (std::uint32_t operation = 0; kind.text("kind").starts_with("MARKER"); ++operation) {
      const std::string_view function = kind.text(fmt::format("operations/{}", operation));
      if (function.empty()) {
        break;
      }
      functions_[{kinds_, operation}] = function;
    }
    ++kinds_;
  }

  void add_marker(const Fields& record) {
    keys_.push_back({correlation_number_in(record),
                     {id_from(record.number("kind")), id_from(record.number("operation"))}});
  }

  /// `markers` are those that were added, in that order.
  void name(std::deque<Marker>& markers) {
    for (std::size_t index = 0; index < markers.size(); ++index) {
      const auto message = messages_.find(keys_[index].correlation);
      markers[index].name =
          message == messages_.end() ? functions_[keys_[index].function] : message->second;
    }
  }

 private:
  using KindAndOperation = std::pair<std::uint32_t, std::uint32_t>;

  struct Keys {
    std::uint32_t correlation = 0;
    KindAndOperation function;
  };

  std::map<std::uint32_t, std::string> messages_;  ///< By correlation.
  std::map<KindAndOperation, std::string> functions_;
  std::uint32_t kinds_ = 0;
  std::vector<Keys> keys_;
};

class ResultsReader : public ListListener {
 public:
  void on_process() override {
    name_markers();
    recordings_.emplace_back().symbols.emplace();
  }

  void on_value(std::string_view path, std::string_view value) override {
    Recording& recording = recordings_.back();
    if (path == "metadata/pid") {
      recording.pid = id_from(parse_decimal(value));
    } else if (path == "metadata/node/hostname") {
      recording.host = value;
    } else if (path == "metadata/command" && recording.program.empty()) {
      recording.program = value.substr(value.rfind('/') + 1);
    } else if (path == "metadata/config/memory_copy_trace") {
      recording.traced_copies = value == "true";
    }
  }

  void on_element(std::string_view list, const Fields& element) override {
    Recording& recording = recordings_.back();
    if (constexpr std::string_view kRecords = "buffer_records/"; list.starts_with(kRecords)) {
      see_record(list.substr(kRecords.size()), element);
    } else if (list == "agents") {
      recording.agents.push_back(agent_from(element));
    } else if (list == "kernel_symbols") {
      recording.symbols->emplace(element.text("kernel_id"), symbol_from(element));
    } else if (list == "strings/marker_api") {
      marker_names_.add_message(element);
    } else if (list == "strings/buffer_records") {
      marker_names_.add_kind(element);
    } else if (list == "callback_records/counter_collection") {
      recording.collected_counters = true;
    }
  }

  Status deliver(Visitor& out) {
    name_markers();
    return rocprof::deliver(recordings_, out);
  }

 private:
  void see_record(std::string_view list, const Fields& record) {
    Recording& recording = recordings_.back();
    const std::uint32_t thread = id_from(record.number("thread_id"));
    if (list == "kernel_dispatch") {
      recording.dispatches.push_back(dispatch_from(record, recording.shapes));
    } else if (list == "memory_copy") {
      recording.transfers.push_back(transfer_from(record));
    } else if (list == "marker_api") {
      recording.markers.push_back({time_in(record), "", thread});
      marker_names_.add_marker(record);
    } else if (list == "hip_api" || list == "hsa_api" || list == "rccl_api") {
      recording.calls.push_back({time_in(record).start, correlation_number_in(record), thread});
    }
  }

  void name_markers() {
    if (!recordings_.empty()) {
      std::exchange(marker_names_, {}).name(recordings_.back().markers);
    }
  }

  std::deque<Recording> recordings_;
  MarkerNames marker_names_;  ///< Of the last recording.
};

}  // namespace
}  // namespace rocprof

bool is_rocprof_json(const Source& source) {
  const std::size_t quote = source.head.find('"');
  return source.head.starts_with('{') && quote != std::string_view::npos &&
         source.head.substr(quote + 1).starts_with(rocprof::kJsonKey);
}

Status read_rocprof_json(const Source& source, Visitor& out) {
  rocprof::ResultsReader reader;
  const Result<chrome::Ending> ending = rocprof::parse_lists(*source.stream, reader);
  UTILYZE_TRY(ending.status());
  UTILYZE_TRY(reader.deliver(out));
  if (*ending == chrome::Ending::kCutOff) {
    out.on_loss({loss::kCutOff, 1});
  }
  return {};
}

}  // namespace utilyze::import

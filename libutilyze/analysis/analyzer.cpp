#include "analysis/analyzer.h"

#include <algorithm>
#include <queue>
#include <set>

#include "analysis/device_analysis.h"
#include "analysis/memory_feed.h"

namespace utilyze::analysis {
namespace {

bool valid(Time start, Time end) {
  return start != 0 && end >= start && end <= Time{std::numeric_limits<std::int64_t>::max()};
}

/// Once any part of a sum is unknown, so is the sum.
void add_known(std::optional<std::uint64_t>& sum, std::optional<std::uint64_t> amount) {
  if (sum && amount) {
    add_to(*sum, *amount);
  } else {
    sum.reset();
  }
}

}  // namespace

struct Analyzer::State {
  DeviceAnalysis& device(const std::string& host, const std::string& scope, const Device& record) {
    const std::string identity =
        record.uuid.empty() ? std::to_string(record.id) + "@" + scope : std::string(record.uuid);
    if (const auto found = devices.find(identity); found != devices.end()) {
      return found->second;
    }
    DeviceId id = record.id;
    while (!device_ids.insert(id).second) {
      ++id;
    }
    return devices.try_emplace(identity, id, host, record, metrics).first->second;
  }

  void lose(std::string_view kind, std::optional<std::uint64_t> count) {
    if (count != 0U) {
      add_known(losses.try_emplace(std::string(kind), 0).first->second, count);
    }
  }

  Options options;
  Report report;
  MetricTable metrics;
  std::map<std::string, DeviceAnalysis> devices;
  std::set<DeviceId> device_ids;
  std::map<std::string_view, TransferRow> transfers;
  MemoryTotals memory;
  std::map<std::string, std::optional<std::uint64_t>> losses;
  std::vector<std::unique_ptr<TraceFeed>> feeds;
};

/// Translates one trace's device numbers and shapes into the report's.
class Analyzer::TraceFeed : public MemoryFeed {
 public:
  TraceFeed(State& state, std::string path)
      : MemoryFeed(state.memory, state.report.unified_memory, state.options.watched_address),
        state_(state),
        path_(std::move(path)) {}

  [[nodiscard]] bool recorded_unified_memory() const { return unified_memory_; }

  [[nodiscard]] std::map<DeviceId, DeviceId> device_ids() const {
    std::map<DeviceId, DeviceId> ids;
    for (const auto& [id, local] : devices_) {
      ids[id] = local.analysis->id();
    }
    return ids;
  }

  void on_process(const Process& record) override {
    host_ = record.host;
    // Every rank may call its own GPU device 0.
    scope_ = record.rank ? host_ + " rank " + std::to_string(*record.rank) : host_;
    scope_ = scope_.empty() ? "pid " + std::to_string(record.pid) : scope_;
    // In an import of several processes, it is not known whose an address is.
    replay.set_pid(std::exchange(has_process_, true) ? 0 : record.pid);
    state_.report.processes.push_back({path_, record.pid, host_, std::string(record.program),
                                       std::string(record.job), record.rank});
  }

  void on_device(const Device& record) override {
    devices_.try_emplace(record.id, LocalDevice{&state_.device(host_, scope_, record)});
  }

  void on_kernel(const Kernel& record) override {
    if (check(record.start, record.end)) {
      LocalDevice& local = device(record.device);
      local.analysis->add_kernel(local.handle(*record.shape), record.start, record.end);
      if (state_.options.memory_in_detail) {
        replay.add_kernel(local.analysis->id(), record.start, record.end, record.shape->name);
      }
    }
  }

  void on_copy(const Copy& record) override {
    add_transfer(record, record.kind, name_of(record.kind));
  }
  void on_memset(const Memset& record) override {
    add_transfer(record, CopyKind::kUnknown, "memset");
  }

  void on_sample(const Sample& record) override {
    if (state_.options.memory_in_detail) {
      return;
    }
    // A made-up trace may begin at 0, and a sample's start is never "not measured".
    if (record.end > record.start && valid(record.end, record.end)) {
      device(record.device).analysis->add_sample(record);
    } else {
      state_.lose(loss::kLostSamples, 1);
    }
  }

  void on_measurement(const Measurement& record) override {
    if (valid(record.start, record.end)) {
      LocalDevice& local = device(record.device);
      local.analysis->add_measurement(local.handle(*record.shape), record);
    } else {
      state_.lose(loss::kLostMeasurements, 1);
    }
  }

  void on_pause(const Pause& record) override {
    if (check(record.start, record.end)) {
      for (auto& [id, local] : devices_) {
        local.analysis->add_pause(record.start, record.end);
      }
    }
  }

  void on_loss(const Loss& record) override {
    state_.lose(record.kind, record.count);
    unified_memory_ = unified_memory_ && record.kind != loss::kTracingStopped;
    if (loss::makes_incomplete(record.kind) && std::exchange(whole_, false)) {
      state_.report.complete = false;
      state_.report.incomplete_paths.push_back(path_);
    }
  }

  void on_notice(const Notice& record) override {
    NoticeRow row{std::string(record.source), std::string(record.code), std::string(record.message),
                  std::string(record.fix), std::nullopt};
    if (record.device) {
      row.device = device(*record.device).analysis->id();
    }
    unified_memory_ = unified_memory_ && record.source != source::kUnifiedMemory;
    if (record.code == kFaultsNotRecorded) {
      state_.report.unified_memory.faults_recorded = false;
    }
    std::vector<NoticeRow>& notices = state_.report.notices;
    if (notices.size() < kMostNotices && std::ranges::find(notices, row) == notices.end()) {
      notices.push_back(std::move(row));
    }
  }

 protected:
  DeviceId report_id(DeviceId local) override { return device(local).analysis->id(); }

 private:
  static constexpr std::size_t kMostNotices = 10'000;

  struct LocalDevice {
    DeviceAnalysis* analysis = nullptr;
    absl::flat_hash_map<const Shape*, std::uint32_t> handles{};

    std::uint32_t handle(const Shape& shape) {
      const auto [entry, is_new] = handles.try_emplace(&shape);
      if (is_new) {
        entry->second = analysis->add_shape(shape);
      }
      return entry->second;
    }
  };

  LocalDevice& device(DeviceId id) {
    if (const auto found = devices_.find(id); found != devices_.end()) {
      return found->second;
    }
    on_device({.id = id});
    return devices_.at(id);
  }

  bool check(Time start, Time end) {
    if (!valid(start, end)) {
      state_.lose(loss::kInvalidTimestamps, 1);
    }
    return valid(start, end);
  }

  template <class Transfer>
  void add_transfer(const Transfer& record, CopyKind kind, std::string_view label) {
    if (check(record.start, record.end)) {
      device(record.device).analysis->add_transfer(kind, record.start, record.end);
      TransferRow& row = state_.transfers[label];
      ++row.count;
      add_known(row.bytes, record.bytes);
      add_to(row.total_ns, record.end - record.start);
    }
  }

  State& state_;
  std::string path_;
  std::string host_;
  std::string scope_;  // Within which device numbers mean the same GPUs.
  std::map<DeviceId, LocalDevice> devices_;
  bool has_process_ = false;
  bool whole_ = true;
  bool unified_memory_ = true;
};

Analyzer::Analyzer(const Options& options) : state_(std::make_unique<State>()) {
  state_->options = options;
}
Analyzer::~Analyzer() = default;

Visitor& Analyzer::add_trace(std::string path) {
  return *state_->feeds.emplace_back(std::make_unique<TraceFeed>(*state_, std::move(path)));
}

void Analyzer::advance(Time horizon) {
  for (auto& [identity, device] : state_->devices) {
    device.advance(horizon);
  }
  for (const auto& feed : state_->feeds) {
    feed->replay.advance(horizon);
  }
}

Report Analyzer::finish() {
  for (const auto& feed : state_->feeds) {
    feed->replay.finish();
    state_->report.device_ids.push_back(feed->device_ids());
  }
  Report report = std::move(state_->report);
  report.metrics = state_->metrics.keys();
  KernelTable kernels(report.metrics.size());
  for (auto& [identity, device] : state_->devices) {
    report.devices.push_back(device.finish(kernels, report.notices));
  }
  std::ranges::sort(report.devices, {}, &DeviceRow::id);
  report.kernels = kernels.rows();
  for (const auto& [kind, row] : state_->transfers) {
    report.transfers.push_back(row);
    report.transfers.back().kind = kind;
  }
  std::ranges::stable_sort(report.transfers, std::greater(), &TransferRow::total_ns);

  UnifiedMemory& memory = report.unified_memory;
  state_->memory.write_to(memory);
  std::ranges::stable_sort(memory.allocations, std::greater(), [](const AllocationRow& row) {
    return std::pair(row.migrated_bytes, row.faults);
  });
  memory.recorded = !memory.migrations.empty() || !memory.faults.empty() ||
                    std::ranges::any_of(state_->feeds, &TraceFeed::recorded_unified_memory);
  memory.faults_recorded = memory.faults_recorded && memory.recorded;
  for (const auto& [kind, count] : state_->losses) {
    report.losses.push_back({kind, count});
  }
  return report;
}

Report analyze(const std::vector<NamedReader>& traces, const Options& options) {
  Analyzer analyzer(options);
  std::vector<Visitor*> feeds;
  using Next = std::pair<Time, std::size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  for (const NamedReader& trace : traces) {
    queue.emplace(trace.reader->horizon(), feeds.size());
    feeds.push_back(&analyzer.add_trace(trace.path));
  }
  while (!queue.empty()) {
    const auto [horizon, index] = queue.top();
    queue.pop();
    analyzer.advance(horizon);
    if (TraceReader& reader = *traces[index].reader; reader.read_next(*feeds[index])) {
      queue.emplace(reader.horizon(), index);
    }
  }
  return analyzer.finish();
}

}  // namespace utilyze::analysis

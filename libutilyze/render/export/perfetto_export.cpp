// Records as the tracks of a Perfetto trace.
#include "render/export/formats.h"

#include <cmath>
#include <unordered_map>

#include "render/export/perfetto_tracks.h"
#include "render/format/caveats.h"
#include "report/demangle.h"
#include "report/short_name.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

using analysis::unless_zero;
using Details = PerfettoStream::Details;

/// A group needs a pid. These are made up, above Linux's range, as real pids can repeat across
/// hosts.
constexpr std::uint32_t kFirstGpuPid = 10'000'000;
constexpr std::uint32_t kFirstTracePid = 20'000'000;

std::string dimensions(Dim3 size) {
  return std::to_string(size.x) + "x" + std::to_string(size.y) + "x" + std::to_string(size.z);
}

class PerfettoPass : public analysis::SecondPass {
 public:
  PerfettoPass(const Report& report, const std::vector<std::string>& paths, std::ostream& out)
      : report_(report), paths_(paths), out_(out), tracks_(out_) {}

  /// What the report would warn of, as instants at `time`.
  void add_caveats(Time time) {
    for (const LossRow& loss : report_.losses) {
      tracks_.slice(host(), "Losses", time, time, PerfettoStream::name(describe(loss)));
    }
    for (const NoticeRow& notice : report_.notices) {
      tracks_.slice(host(), "Notes", time, time, PerfettoStream::name(describe(notice)));
    }
  }

  void finish() { tracks_.finish(); }

  void on_kernel(const Kernel& r) override { add_work(r, details_of(*r.shape)); }
  void on_copy(const Copy& r) override {
    add_work(r, out_.common_name("copy " + std::string(name_of(r.kind))) +
                    out_.number("bytes", r.bytes) +
                    out_.common_text("from_memory", name_of(r.from_memory)) +
                    out_.common_text("to_memory", name_of(r.to_memory)));
  }
  void on_memset(const Memset& r) override {
    add_work(r, out_.common_name("memset") + out_.number("bytes", r.bytes));
  }

  void on_sample(const Sample& r) override {
    for (const MetricValue& metric : r.metrics) {
      if (analysis::has_times(r) && std::isfinite(metric.value)) {
        tracks_.sample(gpu(r.device), metric.key, r.start, r.end, metric.value);
      }
    }
  }
  void on_measurement(const Measurement& r) override {
    Details details = details_of(*r.shape);
    for (const MetricValue& metric : r.metrics) {
      details += out_.real(metric.key, metric.value);
    }
    tracks_.slice(gpu(r.device), "Exact counters", r.start, r.end, details);
  }
  void on_clock_reading(const ClockReading& r) override {
    const auto add = [&](std::string_view name, std::optional<std::uint32_t> value, double unit) {
      if (value && analysis::has_times(r.start, r.start)) {
        tracks_.reading(gpu(r.device), name, r.start, *value / unit);
      }
    };
    add("sm_mhz", r.sm_mhz, 1);
    add("memory_mhz", r.memory_mhz, 1);
    // Perfetto takes a counter whose name begins with "power" for energy, and draws its slope.
    add("gpu_power_w", own_part(r).power_mw, 1000);
  }

  void on_range(const Range& r) override {
    add_nvtx(r, r.end, out_.number("unfinished", unless_zero(r.unfinished ? 1 : 0)));
  }
  void on_mark(const Mark& r) override { add_nvtx(r, r.start, {}); }
  void on_launch_call(const LaunchCall& r) override {
    tracks_.slice(
        host(), "Launches, thread " + std::to_string(r.thread), r.start, r.start,
        out_.common_name("launch") + out_.number("correlation", unless_zero(r.correlation)));
  }
  void on_pause(const Pause& r) override {
    tracks_.slice(host(), "Pauses", r.start, r.end, out_.common_name("not recorded"));
  }

  void on_um_migration(const UmMigration& r) override {
    add_memory("Migrations, " + word(r.from) + " to " + word(r.to), r, r.end, name_of(r.cause),
               out_.number("bytes", r.bytes));
  }
  void on_um_fault(const UmFault& r) override {
    add_memory("Faults, " + word(r.processor), r, r.end, name_of(r.access),
               out_.number("count", r.count));
  }
  void on_um_remote_map(const UmRemoteMap& r) override {
    add_memory("Remote maps, " + word(r.processor), r, r.start, name_of(r.cause),
               out_.number("bytes", r.bytes) + out_.common_text("holder", word(r.holder)));
  }
  void on_um_thrashing(const UmThrashing& r) override {
    add_memory("Thrashing", r, r.start, "thrashing", out_.number("bytes", r.bytes));
  }
  void on_um_throttle(const UmThrottle& r) override {
    add_memory("Thrashing", r, r.end, word(r.processor) + " throttled", {});
  }
  void on_um_allocation(const UmAllocation& r) override {
    add_memory("Managed allocations", r, r.start, "allocation",
               out_.number("bytes", r.bytes) + out_.text("name", r.name));
  }
  void on_um_free(const UmFree& r) override {
    add_memory("Managed allocations", r, r.start, "free", {});
  }

 protected:
  bool advance(Time horizon) override {
    tracks_.advance(horizon);
    return out_.ok();
  }

 private:
  std::string word(Processor processor) { return name_of(in_report(processor)); }

  TrackId gpu(DeviceId local) {
    const DeviceId id = in_report(local);
    TrackId& group = gpus_[id];
    if (group == 0) {
      const DeviceRow* row = report_.device(id);
      const std::string model = row == nullptr ? "" : row->name;
      group = out_.add_group(kFirstGpuPid + id % kFirstGpuPid,
                             "GPU " + std::to_string(id) + (model.empty() ? "" : " ") + model);
    }
    return group;
  }

  TrackId host() {
    TrackId& group = hosts_[trace()];
    if (group == 0) {
      group = out_.add_group(kFirstTracePid + static_cast<std::uint32_t>(trace()), paths_[trace()]);
    }
    return group;
  }

  const Details& details_of(const Shape& shape) {
    Details& details = shapes_[&shape];
    if (details.empty()) {
      const std::string name = demangle(std::string(shape.name));
      details = out_.common_name(short_name(name)) + out_.common_text("name", name) +
                out_.number("registers", shape.registers) +
                out_.number("shared_bytes", shape.shared_bytes) +
                out_.number("local_bytes", shape.local_bytes);
      details += shape.grid == Dim3{} ? "" : out_.common_text("grid", dimensions(shape.grid));
      details += shape.block == Dim3{} ? "" : out_.common_text("block", dimensions(shape.block));
    }
    return details;
  }

  template <class Work>
  void add_work(const Work& r, const Details& details) {
    std::string track = "Stream " + std::to_string(r.stream);
    track += paths_.size() == 1 ? "" : ", " + paths_[trace()];
    tracks_.slice(gpu(r.device), track, r.start, r.end,
                  details + out_.number("correlation", unless_zero(r.correlation)) +
                      out_.number("graph", unless_zero(r.graph)));
  }

  template <class Record>
  void add_nvtx(const Record& r, Time end, const Details& more) {
    const char* track = report_.amd_only ? "Ranges, thread " : "NVTX, thread ";
    tracks_.slice(host(), track + std::to_string(r.thread), r.start, end,
                  PerfettoStream::name(r.name) + out_.text("domain", r.domain) + more, true);
  }

  template <class Record>
  void add_memory(const std::string& track, const Record& r, Time end, std::string_view name,
                  const Details& more) {
    tracks_.slice(host(), track, r.start, end,
                  out_.common_name(name) + out_.address(r.address) + more);
  }

  const Report& report_;
  const std::vector<std::string>& paths_;
  PerfettoStream out_;
  PerfettoTracks tracks_;
  std::map<DeviceId, TrackId> gpus_;
  std::map<std::size_t, TrackId> hosts_;
  std::unordered_map<const Shape*, Details> shapes_;
};

}  // namespace

void write_perfetto(const Report& report, const analysis::AnalysedTraces& traces,
                    std::ostream& out) {
  PerfettoPass pass(report, traces.paths, out);
  pass.add_caveats(analysis::origin_of(traces));
  pass.read(traces);
  pass.finish();
}

}  // namespace utilyze::render

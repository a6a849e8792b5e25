// Records as the rows of an SQLite database.
#include "render/export/formats.h"

#include <sstream>
#include <unordered_map>

#include "render/export/sqlite_file.h"
#include "render/export/sqlite_schema.h"
#include "render/report/json_report.h"
#include "report/demangle.h"
#include "report/short_name.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

using analysis::has_times;
using analysis::unless_zero;

class SqlitePass : public analysis::SecondPass {
 public:
  explicit SqlitePass(SqliteFile& file) : file_(file) {}

  void add_report(const Report& report) {
    for (const DeviceRow& d : report.devices) {
      file_.insert("devices",
                   {d.id, d.name, d.uuid, d.host, d.span_ns, d.busy_ns, d.idle_ns, d.paused_ns});
    }
    for (const LossRow& loss : report.losses) {
      file_.insert("losses", {loss.kind, loss.count});
    }
    for (const NoticeRow& n : report.notices) {
      file_.insert("notices", {n.source, n.code, n.device, n.message, n.fix});
    }
    for (const KernelRow& kernel : report.kernels) {
      const std::size_t name = name_id(kernel.mangled_name);
      for (const std::string& key : report.metrics) {
        if (const std::optional<Value> value = kernel.counters[key]) {
          file_.insert("kernel_counters",
                       {name, key, value->pct, name_of(value->source), value->error});
        }
      }
    }
    std::ostringstream lines;
    write_json(report, {}, lines);
    std::string json = std::move(lines).str();
    std::erase(json, '\n');  // The database would get them spelled out as "\x0a".
    file_.insert("report", {json});
  }

  void on_process(const Process& r) override {
    file_.insert("processes", {trace(), r.pid, r.host, r.program, r.rank, r.world_size, r.job});
  }

  void on_kernel(const Kernel& r) override {
    if (has_times(r.start, r.end)) {
      file_.insert("kernel_runs",
                   {trace(), r.start, r.end, in_report(r.device), r.stream,
                    unless_zero(r.correlation), unless_zero(r.graph), shape_id(*r.shape)});
    }
  }
  void on_copy(const Copy& r) override {
    const auto peer = [&](std::optional<DeviceId> id) { return id ? in_report(*id) : id; };
    if (has_times(r.start, r.end)) {
      file_.insert("copies", {trace(), r.start, r.end, in_report(r.device), r.stream,
                              unless_zero(r.correlation), unless_zero(r.graph), r.bytes,
                              name_of(r.kind), name_of(r.from_memory), name_of(r.to_memory),
                              peer(r.from_device), peer(r.to_device)});
    }
  }
  void on_memset(const Memset& r) override {
    if (has_times(r.start, r.end)) {
      file_.insert("memsets", {trace(), r.start, r.end, in_report(r.device), r.stream,
                               unless_zero(r.correlation), unless_zero(r.graph), r.bytes});
    }
  }

  void on_sample(const Sample& r) override {
    for (const MetricValue& m : r.metrics.first(has_times(r) ? r.metrics.size() : 0)) {
      file_.insert("samples", {trace(), r.start, r.end, in_report(r.device), m.key, m.value});
    }
  }
  void on_measurement(const Measurement& r) override {
    for (const MetricValue& m : r.metrics.first(has_times(r.start, r.end) ? r.metrics.size() : 0)) {
      file_.insert("measurements", {trace(), r.start, r.end, in_report(r.device),
                                    shape_id(*r.shape), m.key, m.value});
    }
  }
  void on_clock_reading(const ClockReading& record) override {
    const ClockReading r = own_part(record);
    file_.insert("clocks", {trace(), unless_zero(r.start), in_report(r.device), r.sm_mhz,
                            r.memory_mhz, r.power_mw, r.power_limit_mw, r.throttle});
  }

  void on_range(const Range& r) override {
    file_.insert("ranges", {trace(), unless_zero(r.start), unless_zero(r.end), r.thread, r.name,
                            r.domain, r.unfinished});
  }
  void on_mark(const Mark& r) override {
    file_.insert("marks", {trace(), unless_zero(r.start), r.thread, r.name, r.domain});
  }
  void on_launch_call(const LaunchCall& r) override {
    file_.insert("launch_calls",
                 {trace(), unless_zero(r.start), r.thread, unless_zero(r.correlation)});
  }
  void on_pause(const Pause& r) override {
    file_.insert("pauses", {trace(), unless_zero(r.start), unless_zero(r.end)});
  }

  void on_um_fault(const UmFault& r) override {
    file_.insert("um_faults",
                 {trace(), unless_zero(r.start), unless_zero(r.end), unless_zero(r.address),
                  word(r.processor), name_of(r.access), r.count, unless_zero(r.pc)});
  }
  void on_um_migration(const UmMigration& r) override {
    file_.insert("um_migrations",
                 {trace(), unless_zero(r.start), unless_zero(r.end), unless_zero(r.address),
                  r.bytes, word(r.from), word(r.to), name_of(r.cause)});
  }
  void on_um_remote_map(const UmRemoteMap& r) override {
    file_.insert("um_remote_maps", {trace(), unless_zero(r.start), unless_zero(r.address), r.bytes,
                                    word(r.processor), word(r.holder), name_of(r.cause)});
  }
  void on_um_thrashing(const UmThrashing& r) override {
    std::string processors = r.cpu ? "cpu" : "";
    for (DeviceId gpu = 0; gpu < 64; ++gpu) {
      if ((r.gpu_mask >> gpu & 1U) != 0) {
        processors += (processors.empty() ? "" : "+") + word(Processor::gpu(gpu));
      }
    }
    file_.insert("um_thrashing",
                 {trace(), unless_zero(r.start), unless_zero(r.address), r.bytes, processors});
  }
  void on_um_throttle(const UmThrottle& r) override {
    file_.insert("um_throttles", {trace(), unless_zero(r.start), unless_zero(r.end),
                                  unless_zero(r.address), word(r.processor)});
  }
  void on_um_allocation(const UmAllocation& r) override {
    file_.insert("um_allocations",
                 {trace(), unless_zero(r.start), unless_zero(r.address), r.bytes, r.name});
  }
  void on_um_free(const UmFree& r) override {
    file_.insert("um_frees", {trace(), unless_zero(r.start), unless_zero(r.address)});
  }

 protected:
  bool advance(Time /*horizon*/) override { return file_.status().ok(); }

 private:
  /// The name's id, grid, block, registers and shared memory.
  using ShapeKey = std::array<std::optional<std::uint64_t>, 9>;

  std::string word(Processor processor) { return name_of(in_report(processor)); }

  std::size_t name_id(std::string_view mangled) {
    const auto [entry, is_new] = name_ids_.try_emplace(mangled, name_ids_.size());
    if (is_new) {
      const std::string name = demangle(std::string(mangled));
      file_.insert("kernel_names", {entry->second, name, short_name(name), mangled});
    }
    return entry->second;
  }

  /// Equal shapes of several traces are one.
  std::size_t shape_id(const Shape& s) {
    const auto [seen, is_unseen] = ids_by_address_.try_emplace(&s);
    if (is_unseen) {
      const std::size_t name = name_id(s.name);
      const auto [entry, is_new] =
          shape_ids_.try_emplace({name, s.grid.x, s.grid.y, s.grid.z, s.block.x, s.block.y,
                                  s.block.z, s.registers, s.shared_bytes},
                                 shape_ids_.size());
      seen->second = entry->second;
      if (is_new) {
        file_.insert("shapes",
                     {entry->second, name, unless_zero(s.grid.x), unless_zero(s.grid.y),
                      unless_zero(s.grid.z), unless_zero(s.block.x), unless_zero(s.block.y),
                      unless_zero(s.block.z), s.registers, s.shared_bytes});
      }
    }
    return seen->second;
  }

  SqliteFile& file_;
  std::unordered_map<std::string_view, std::size_t> name_ids_;
  std::map<ShapeKey, std::size_t> shape_ids_;
  std::unordered_map<const Shape*, std::size_t> ids_by_address_;
};

}  // namespace

Status write_sqlite(const Report& report, const analysis::AnalysedTraces& traces,
                    const std::string& output, std::ostream& out) {
  SqliteFile file(output);
  file.execute(kSqliteSchema);
  for (std::size_t trace = 0; trace < traces.paths.size(); ++trace) {
    file.insert("traces", {trace, traces.paths[trace]});
  }
  SqlitePass pass(file);
  pass.add_report(report);
  pass.read(traces);
  file.execute(kSqliteEnding);
  file.copy_to(out);
  return file.status();
}

}  // namespace utilyze::render

// All of the command's JSON is written here, as the library's header is slow to compile.
#include "utilyze/top/json_output.h"
#include "render/format/json_values.h"
#include "trace/vocabulary.h"
#include "utilyze/doctor/checks.h"

namespace utilyze::live {
namespace {

using render::Json;
using render::list_of;
using render::or_null;
using render::rounded;

constexpr int kSchema = 1;

std::string as_line(const Json& document) {
  return document.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// A null comes with its reason in `unknown`.
void put(const std::string& key, const Reading& reading, Unit unit, Json& object, Json& unknown) {
  if (!reading.value) {
    object[key] = nullptr;
    unknown[key] = reading.reason;
  } else if (unit == Unit::kBytes || unit == Unit::kBytesPerSecond || unit == Unit::kHertz) {
    object[key] = static_cast<std::uint64_t>(*reading.value);
  } else {
    object[key] = rounded(*reading.value);
  }
}

void put(const Owner& owner, Json& object) {
  object["user"] = or_null(owner.user);
  object["job"] = or_null(owner.job);
  object["rank"] = owner.rank.empty() ? Json() : Json(std::stoull(owner.rank));
}

Json process_json(const GpuProcess& process) {
  Json object;
  Json unknown = Json::object();
  object["pid"] = process.pid;
  put(process.identity.owner, object);
  object["program"] = or_null(process.identity.program);
  object["command"] = or_null(process.identity.command);
  if (!process.identity.reason.empty()) {
    for (const char* key : {"user", "job", "rank", "program", "command"}) {
      unknown[key] = process.identity.reason;
    }
  }
  put("memory_bytes", process.memory_bytes, Unit::kBytes, object, unknown);
  put("busy_pct", process.busy_pct, Unit::kPercent, object, unknown);
  object["trace"] = or_null(process.trace);
  object["idle_reason"] = or_null(process.idle_reason);
  object["unknown"] = std::move(unknown);
  return object;
}

void put(const Window& window, Time now, Json& object) {
  object["window_start_ns"] = window.start;
  object["window_end_ns"] = window.end;
  object["age_ns"] = window.age(now);
  object["burst"] = window.is_burst;
}

Json loop_json(const RecentLoop& loop, Time now) {
  Json object;
  object["pid"] = loop.pid;
  object["kind"] = name_of(loop.kind);
  object["source"] = name_of(loop.source);
  put(loop.window, now, object);
  object["count"] = loop.count;
  object["median_ns"] = loop.median_ns;
  object["p95_ns"] = loop.p95_ns;
  object["flops_pct"] = render::rounded_or_null(loop.flops_pct);
  object["unknown"] = loop.flops_pct ? Json::object() : Json{{"flops_pct", loop.why_no_flops}};
  return object;
}

Json kernel_json(const RecentKernel& kernel, Time now) {
  Json object;
  object["pid"] = kernel.pid;
  object["name"] = kernel.name;
  object["short_name"] = kernel.short_name;
  put(kernel.window, now, object);
  object["time_pct"] = rounded(kernel.time_pct());
  object["count"] = kernel.timing.count;
  object["total_ns"] = kernel.timing.total_ns;
  object["median_ns"] = kernel.timing.median_ns;
  for (const Field field : kKernelFields) {
    const std::string_view name = kFields.at(field).name;
    Json& entry = object[std::string(name)] = render::value_json(kernel.counters[name]);
    if (entry.is_object() && entry["error"].is_null()) {
      entry.erase("error");
    }
  }
  return object;
}

Json gpu_json(const GpuRow& gpu, Time now) {
  Json object;
  Json unknown = Json::object();
  object["index"] = gpu.index;
  object["uuid"] = or_null(gpu.uuid);
  object["name"] = or_null(gpu.name);
  object["lost"] = gpu.is_lost;
  object["source"] = name_of(gpu.source);
  object["shared"] = or_null(gpu.shared);
  put(gpu.owner, object);
  for (std::size_t field = 0; field < kFieldCount; ++field) {
    put(kFields.at(field).key(), gpu.readings.at(field), kFields.at(field).unit, object, unknown);
  }
  object["unknown"] = std::move(unknown);
  object["processes"] = list_of(gpu.processes, process_json);
  object["steps"] =
      list_of(gpu.loops, [now](const RecentLoop& loop) { return loop_json(loop, now); });
  object["kernels"] =
      list_of(gpu.kernels, [now](const RecentKernel& kernel) { return kernel_json(kernel, now); });
  object["notes"] = gpu.notes;
  return object;
}

Json check_json(const Check& check) {
  return {{"check", check.subject},
          {"gpu", or_null(check.gpu)},
          {"status", name_of(check.verdict)},
          {"message", check.message},
          {"fix", or_null(check.fix)}};
}

}  // namespace

std::string as_json(const Snapshot& snapshot) {
  const auto to_json = [&](const GpuRow& gpu) { return gpu_json(gpu, snapshot.time); };
  return as_line({{"schema", kSchema},
                  {"time_ns", snapshot.time},
                  {"host", snapshot.host},
                  {"driver", snapshot.driver},
                  {"gpus", list_of(snapshot.gpus, to_json)},
                  {"notes", snapshot.notes}});
}

std::string as_json(const std::vector<Check>& checks) {
  return as_line({{"schema", kSchema}, {"checks", list_of(checks, check_json)}});
}

}  // namespace utilyze::live

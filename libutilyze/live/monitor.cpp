#include "live/monitor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error_codes.h"
#include "settings/process_info.h"

namespace utilyze::live {
namespace {

bool is_named(const nvml::Gpu& gpu, const std::string& name) {
  return name == std::to_string(gpu.index) ||
         ((name.starts_with("GPU-") || name.starts_with("MIG-")) &&
          std::ranges::any_of(gpu.all_uuids(),
                              [&](const std::string& uuid) { return uuid.starts_with(name); }));
}

Status check_names(const std::vector<std::string>& names, const std::vector<nvml::Gpu>& gpus) {
  for (const std::string& name : names) {
    const auto matches =
        std::ranges::count_if(gpus, [&](auto& gpu) { return is_named(gpu, name); });
    if (matches != 1) {
      std::string message = fmt::format("--devices: {} {}. There are:", name,
                                        matches == 0 ? "is no GPU here" : "fits several GPUs");
      for (const nvml::Gpu& gpu : gpus) {
        message += fmt::format(" {} ({})", gpu.index, gpu.uuid);
      }
      return Status::error(message, kNoSuchGpu);
    }
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Monitor>> Monitor::open(const WatchOptions& options) {
  Result<nvml::Machine> machine = nvml::open_machine();
  if (!machine.ok()) {
    return Status::error(
        fmt::format("{}. {}", machine.status().message(), nvml::driver_fix(machine.status())));
  }
  UTILYZE_TRY(check_names(options.devices, machine->gpus));
  return std::unique_ptr<Monitor>(new Monitor(options, std::move(*machine)));
}

Monitor::Monitor(WatchOptions options, nvml::Machine machine)
    : options_(std::move(options)), machine_(std::move(machine)), host_(describe_process({}).host) {
  for (const nvml::Gpu& gpu : machine_.gpus) {
    if (options_.devices.empty() ||
        std::ranges::any_of(options_.devices, [&](auto& name) { return is_named(gpu, name); })) {
      gpus_.emplace_back(gpu, options_, table_, pm_);
    }
  }
}

Snapshot Monitor::read() {
  Snapshot snapshot{wall_ns(), host_, machine_.driver_version};
  for (GpuWatch& gpu : gpus_) {
    gpu.begin_reading(snapshot.time);
  }
  table_.read_traces(snapshot.time);
  for (GpuWatch& gpu : gpus_) {
    if (std::optional<GpuRow> row = gpu.end_reading(snapshot.time)) {
      snapshot.gpus.push_back(std::move(*row));
    }
  }
  table_.forget_unseen(snapshot.time);
  if (snapshot.gpus.empty()) {
    snapshot.notes.push_back(fmt::format("No GPU has a process that is known to be{}{}.",
                                         options_.mine ? " yours" : "",
                                         options_.job.empty() ? "" : " of job " + options_.job));
  } else if (options_.devices.empty() && !options_.selects_processes()) {
    snapshot.notes = machine_.unreachable;
  }
  return snapshot;
}

}  // namespace utilyze::live

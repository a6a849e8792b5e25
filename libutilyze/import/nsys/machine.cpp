#include "import/nsys/machine.h"

#include <algorithm>

#include "import/common/cupti_tables.h"
#include "trace/vocabulary.h"

namespace utilyze::import::nsys {
namespace {

std::string uuid_of(const Row& row) {
  const std::string uuid(row.text("uuid"));
  if (uuid.find_first_not_of("0-") == std::string::npos) {
    return {};
  }
  return uuid.starts_with("GPU-") || uuid.starts_with("MIG-") ? uuid : "GPU-" + uuid;
}

/// The columns of an event that name a GPU. The host's end of a migration may hold any number.
std::vector<std::string_view> device_columns(const Row& event) {
  const std::int64_t kind = event.number("copyKind").value_or(0);
  if (kind == kPeerCopy || kind == kMigrationBetweenGpus) {
    return {"deviceId", "srcDeviceId", "dstDeviceId"};
  }
  if (kind == kMigrationToGpu && event.number("dstDeviceId")) {
    return {"dstDeviceId"};
  }
  if (kind == kMigrationToCpu && event.number("srcDeviceId")) {
    return {"srcDeviceId"};
  }
  return {"deviceId"};
}

}  // namespace

Machine::Machine(Database& database) {
  std::set<ProcessDevice> seen;
  const std::vector<std::string> columns{"globalPid", "deviceId", "srcDeviceId", "dstDeviceId",
                                         "copyKind"};
  for (const char* table : {kKernels, kGraphs, kCopies, kMemsets, kGpuFaults, kCpuFaults}) {
    database.each_distinct(table, columns, [&](const Row& row) {
      programs_.try_emplace(pid_in(row));
      for (const std::string_view column : device_columns(row)) {
        if (const auto ordinal = narrow<DeviceId>(row.number(column))) {
          seen.emplace(pid_in(row), *ordinal);
        }
      }
    });
  }
  read_processes(database);
  read_gpus(database);
  number_devices(group_by_gpu(seen));
}

void Machine::read_processes(Database& database) {
  database.each_row("TARGET_INFO_SYSTEM_ENV", [&](const Row& row) {
    if (row.text("name") == "Hostname") {
      host_ = row.text("value");
    }
  });
  database.each_row("PROCESSES", [&](const Row& row) {
    if (const auto found = programs_.find(pid_in(row)); found != programs_.end()) {
      const std::string_view path = row.text("name");
      found->second = path.substr(path.find_last_of("/\\") + 1);
    }
  });
}

void Machine::read_gpus(Database& database) {
  const bool old = database.has("TARGET_INFO_CUDA_GPU");
  database.each_row(old ? "TARGET_INFO_CUDA_GPU" : "TARGET_INFO_GPU", [&](const Row& row) {
    if (const auto id = row.number(row.has("deviceId") ? "deviceId" : "id")) {
      gpus_[*id] = {limits_in(row), std::string(row.text("name")), uuid_of(row)};
      if (const auto ordinal = row.number("cuDevice")) {
        profiler_gpu_ids_.emplace(*ordinal, *id);
      }
    }
  });
  if (profiler_gpu_ids_.size() < gpus_.size()) {
    profiler_gpu_ids_.clear();  // A GPU that was hidden from the profiler repeats another's number.
  }
  database.each_row("TARGET_INFO_CUDA_DEVICE", [&](const Row& row) {
    const auto pid = narrow<std::uint32_t>(row.number("pid"));
    const auto ordinal = narrow<DeviceId>(row.number("cudaId"));
    if (const auto id = row.number("gpuId"); id && pid && ordinal) {
      gpu_ids_[{*pid, *ordinal}] = *id;
    }
  });
}

Machine::UsersByGpu Machine::group_by_gpu(const std::set<ProcessDevice>& seen) {
  // A launcher that shows each process only one GPU makes every process call its GPU device 0.
  const bool all_on_first =
      seen.size() > 1 && gpus_.size() > 1 &&
      std::ranges::all_of(seen, [](ProcessDevice one) { return one.second == 0; });
  UsersByGpu users;
  for (const ProcessDevice& one : seen) {
    if (const auto stated = gpu_ids_.find(one); stated != gpu_ids_.end()) {
      users[{stated->second, 0}].push_back(one);
      continue;
    }
    const auto found = profiler_gpu_ids_.find(one.second);
    std::vector<ProcessDevice>& group =
        users[{found == profiler_gpu_ids_.end() ? one.second : found->second,
               all_on_first ? one.first : 0}];
    kept_apart_ = kept_apart_ || all_on_first;
    assumed_shared_ = assumed_shared_ || (!group.empty() && gpus_.size() != 1);
    group.push_back(one);
  }
  return users;
}

void Machine::number_devices(const UsersByGpu& users) {
  // Every GPU that can keep its ordinal does so before the others take the free numbers.
  for (const bool displaced : {false, true}) {
    for (const auto& [key, group] : users) {
      DeviceId number = displaced ? 0 : group.front().second;
      while (displaced && used_.contains(number)) {
        ++number;
      }
      if (numbers_.contains(group.front()) || used_.contains(number)) {
        continue;
      }
      GpuDescription& gpu = used_[number] = gpus_[key.first];
      if (key.second != 0) {
        gpu.uuid.clear();
      }
      for (const ProcessDevice& one : group) {
        numbers_[one] = number;
      }
    }
  }
}

std::optional<DeviceId> Machine::device(const Row& event, std::string_view column) const {
  const auto ordinal = narrow<DeviceId>(event.number(column));
  const auto found = ordinal ? numbers_.find({pid_in(event), *ordinal}) : numbers_.end();
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

std::uint64_t Machine::correlation(const Row& event, std::string_view owner) const {
  const auto call = narrow<std::uint32_t>(event.number("correlationId")).value_or(0);
  const std::uint32_t pid = pid_in(event, owner);
  // Work is under pid 0 if the export does not say whose it is.
  if (call == 0 || (!programs_.contains(pid) && !programs_.contains(0))) {
    return 0;
  }
  return programs_.size() > 1 ? correlation_in(pid, call) : call;
}

void Machine::deliver(Visitor& out) const {
  for (const auto& [pid, program] : programs_) {
    out.on_process({.pid = pid, .host = host_, .program = program});
  }
  for (const auto& [number, gpu] : used_) {
    out.on_device(gpu.as_device(number));
  }
  if (kept_apart_ || assumed_shared_) {
    out.on_notice({source::kActivity, "ambiguous_devices",
                   kept_apart_ ? "Every process used its own device 0, and the export does not say "
                                 "which GPU that was. Each is shown as a separate GPU."
                               : "Several processes used the same device number, and the export "
                                 "does not say which GPU that was. They are shown as one GPU.",
                   "Record with a newer Nsight Systems."});
  }
}

}  // namespace utilyze::import::nsys

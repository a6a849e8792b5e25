// The processes and GPUs of an Nsight Systems export.
//
// An event's deviceId is the CUDA ordinal in its own process. TARGET_INFO_CUDA_DEVICE maps a pid
// and that ordinal (cudaId) to a gpuId, which is the id in TARGET_INFO_GPU. Older exports have only
// TARGET_INFO_GPU.cuDevice, the ordinal that the profiler itself saw.
#pragma once

#include <utilyze/records.h>

#include <map>
#include <set>

#include "import/common/database.h"
#include "import/common/event_spool.h"

namespace utilyze::import::nsys {

inline constexpr const char* kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
inline constexpr const char* kGraphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
inline constexpr const char* kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
inline constexpr const char* kMemsets = "CUPTI_ACTIVITY_KIND_MEMSET";
inline constexpr const char* kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME";
inline constexpr const char* kGpuFaults = "CUDA_UM_GPU_PAGE_FAULT_EVENTS";
inline constexpr const char* kCpuFaults = "CUDA_UM_CPU_PAGE_FAULT_EVENTS";

/// A global id holds a thread in its low 24 bits and a process in the next 24.
inline constexpr std::int64_t kIdMask = 0xff'ffff;
inline std::uint32_t pid_in(const Row& row, std::string_view column = "globalPid") {
  return static_cast<std::uint32_t>((row.number(column).value_or(0) >> 24) & kIdMask);
}

/// The values of copyKind that need more than a CopyKind.
inline constexpr std::int64_t kPeerCopy = 10;
inline constexpr std::int64_t kMigrationToGpu = 11;
inline constexpr std::int64_t kMigrationToCpu = 12;
inline constexpr std::int64_t kMigrationBetweenGpus = 13;

class Machine {
 public:
  explicit Machine(Database& database);

  /// The trace's number for the GPU that `column` of an event names. It is the process's ordinal
  /// unless another GPU has that number too.
  [[nodiscard]] std::optional<DeviceId> device(const Row& event, std::string_view column) const;

  /// The correlation of an event, made unique across processes. `owner` is its column of global
  /// ids. 0 if it is unknown, or if the export has no work of that process.
  [[nodiscard]] std::uint64_t correlation(const Row& event, std::string_view owner) const;

  /// Delivers the processes and their GPUs, and a notice if it is unclear which GPU a process used.
  void deliver(Visitor& out) const;

 private:
  using ProcessDevice = std::pair<std::uint32_t, DeviceId>;  ///< A pid and an ordinal.

  /// By gpuId and, where that may stand for several GPUs, by pid.
  using UsersByGpu = std::map<std::pair<std::int64_t, std::uint32_t>, std::vector<ProcessDevice>>;

  void read_gpus(Database& database);
  void read_processes(Database& database);
  UsersByGpu group_by_gpu(const std::set<ProcessDevice>& seen);
  void number_devices(const UsersByGpu& users);

  std::string host_;
  std::map<std::uint32_t, std::string> programs_;  ///< By pid.
  std::map<std::int64_t, GpuDescription> gpus_;    ///< By gpuId.
  std::map<ProcessDevice, std::int64_t> gpu_ids_;
  std::map<std::int64_t, std::int64_t> profiler_gpu_ids_;  ///< By cuDevice.
  std::map<ProcessDevice, DeviceId> numbers_;
  std::map<DeviceId, GpuDescription> used_;
  bool kept_apart_ = false;
  bool assumed_shared_ = false;
};

}  // namespace utilyze::import::nsys

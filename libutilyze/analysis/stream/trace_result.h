// What the reading of one trace returns, apart from what its devices do.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "profile/profile.h"

namespace utilyze::analysis {

struct TraceResult {
  std::string path;
  bool complete = true;
  std::uint32_t world_size = 0;
  std::vector<ProcessRow> processes{};        ///< Without their GPUs.
  std::map<DeviceId, DeviceId> device_ids{};  ///< The report's number for each of the trace's.
  std::map<std::string_view, TransferRow> transfers{};  ///< By kind.
  std::map<std::string, std::optional<std::uint64_t>> losses{};
  std::vector<NoticeRow> notices{};  ///< Those that the trace holds.
  bool warm_up_dropped_kernels = false;
  bool memory_recorded = true;
  bool faults_recorded = true;
  UnifiedMemory unified_memory{};
  Bursts bursts{};
  bool is_excerpt = false;
};

}  // namespace utilyze::analysis

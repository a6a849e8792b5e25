// What the reading of one trace returns, apart from what its devices do.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/memory/memory_totals.h"
#include "base/arithmetic.h"
#include "report/report.h"

namespace utilyze::analysis {

/// No report lists more notices than this.
inline constexpr std::size_t kMaxNotices = 10'000;

/// Once any part of a sum is unknown, so is the sum.
inline void add_known(std::optional<std::uint64_t>& sum, std::optional<std::uint64_t> amount) {
  if (sum && amount) {
    add_to(*sum, *amount);
  } else {
    sum.reset();
  }
}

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
  MemoryTotals memory_totals{};
  UnifiedMemory pages{};
  Bursts bursts{};
  bool is_excerpt = false;
};

}  // namespace utilyze::analysis

// Sums of one trace's unified-memory traffic.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "profile/unified_memory.h"

namespace utilyze::analysis {

class MemoryTotals {
 public:
  void add(const UmEvent& event);

  /// Only the migrations, the faults and the evicted bytes.
  [[nodiscard]] UnifiedMemory rows() const;

 private:
  struct Moved {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  std::map<std::tuple<Processor, Processor, MigrationCause>, Moved> migrations_;
  std::map<std::pair<Processor, Access>, std::uint64_t> faults_;
};

}  // namespace utilyze::analysis

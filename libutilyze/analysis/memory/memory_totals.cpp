#include "analysis/memory/memory_totals.h"

#include <algorithm>
#include <functional>

#include "base/arithmetic.h"

namespace utilyze::analysis {

void MemoryTotals::add(const UmEvent& event) {
  if (event.kind == UmEventKind::kFault) {
    add_to(faults_[{event.processor, event.access}], event.count);
  } else if (event.kind == UmEventKind::kMigration) {
    Moved& moved = migrations_[{event.other, event.processor, event.cause}];
    ++moved.count;
    add_to(moved.bytes, event.bytes);
  }
}

UnifiedMemory MemoryTotals::rows() const {
  UnifiedMemory out;
  for (const auto& [key, moved] : migrations_) {
    const auto& [from, to, cause] = key;
    out.migrations.push_back({from, to, cause, moved.count, moved.bytes});
    add_to(out.evicted_bytes, cause == MigrationCause::kEviction ? moved.bytes : 0);
  }
  for (const auto& [key, count] : faults_) {
    out.faults.push_back({key.first, key.second, count});
  }
  return out;
}

}  // namespace utilyze::analysis

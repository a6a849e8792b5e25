// Translates CUPTI's activity records into ours.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <span>

#include "nvidia/api.h"

namespace utilyze::nvidia {

/// CUPTI gives an NVTX range as two records of one id; only the first has the names.
struct RangeEdge {
  std::uint32_t id = 0;
  bool is_start = false;
  Mark mark;
};

/// A Kernel's shape here is a temporary: intern it to keep it.
class ActivityVisitor : public Visitor {
 public:
  virtual void on_range_edge(const RangeEdge& /*edge*/) {}
};

struct BufferSummary {
  std::uint64_t records = 0;
  bool whole = true;  ///< False if CUPTI stopped at a record that it never finished.
};

BufferSummary read_activity_buffer(const Api& api, std::span<std::uint8_t> buffer,
                                   ActivityVisitor& out);

}  // namespace utilyze::nvidia

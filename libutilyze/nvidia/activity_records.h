// Translates CUPTI's activity records into ours.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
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

  /// Asked before a record is delivered. `graph_node` is 0 for work outside graphs.
  virtual Stack stack_of(std::uint32_t /*correlation*/, std::uint64_t /*graph_node*/) { return {}; }
  /// The same for a thread's local memory. `total` is what CUPTI gives for the whole launch.
  virtual std::optional<std::uint32_t> local_bytes_of(const Shape& /*shape*/, DeviceId /*device*/,
                                                      std::uint64_t /*total*/) {
    return {};
  }
};

struct BufferSummary {
  std::uint64_t records = 0;
  std::uint64_t implausible = 0;  ///< Records of an unknown CUPTI release that were left out.
  bool whole = true;              ///< False if CUPTI stopped at a record that it never finished.
};

/// Reads buffers in turn, and remembers what later records refer to. Not thread-safe.
class ActivityReader {
 public:
  explicit ActivityReader(const Api& api) : api_(api) {}

  BufferSummary read(std::span<std::uint8_t> buffer, ActivityVisitor& out);

 private:
  void read_record(const CUpti_Activity& record, ActivityVisitor& out);

  const Api& api_;
  std::map<std::uint32_t, std::uint32_t> green_context_sms_;  // By CUPTI's context id.
};

}  // namespace utilyze::nvidia

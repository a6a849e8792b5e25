// What rocprofv3 recorded of one process, whether it was written as JSON or as CSV. Its parts refer
// to each other and may come in any order, so they are held until all have been read.
#pragma once

#include <utilyze/records.h>
#include <utilyze/status.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/rocprof/agents.h"
#include "trace/shape_table.h"

namespace utilyze::import::rocprof {

/// In nanoseconds since the host booted. Both are 0 if either is missing.
struct Interval {
  std::int64_t start = 0;
  std::int64_t end = 0;
};

Interval interval_of(std::optional<std::int64_t> start, std::optional<std::int64_t> end);

/// 0 for a number that is missing or does not fit.
std::uint32_t id_from(std::optional<std::int64_t> number);

/// A thread's vector registers, which are its ordinary and its accumulation ones together.
std::optional<std::uint32_t> registers_from(std::optional<std::int64_t> ordinary,
                                            std::optional<std::int64_t> accumulation);

struct Dispatch {
  Interval time;
  AgentId agent;
  const Shape* shape = nullptr;  ///< In Recording::shapes.
  std::uint32_t correlation = 0;
  std::uint32_t queue = 0;
  std::uint32_t stream = 0;
};

struct Transfer {
  Interval time;
  AgentId from;
  AgentId to;
  CopyKind kind = CopyKind::kUnknown;
  std::optional<std::uint64_t> bytes{};
  std::uint32_t correlation = 0;
  std::uint32_t stream = 0;
};

/// A call of HIP, HSA or RCCL. It launched the work that has its correlation, if there is any.
struct Call {
  std::int64_t start = 0;
  std::uint32_t correlation = 0;
  std::uint32_t thread = 0;
};

/// A call of ROCTx. A range is one marker, from its push to its pop.
struct Marker {
  Interval time;
  std::string name;  ///< The message or, for a call that has none, the function.
  std::uint32_t thread = 0;
};

struct Symbol {
  std::string name;
  std::optional<std::uint32_t> registers{};
};

struct Recording {
  std::uint32_t pid = 0;
  std::string host;
  std::string program;
  bool traced_copies = false;  ///< If not, only a copy shows that they were traced.
  bool collected_counters = false;

  std::vector<Agent> agents;
  trace::ShapeTable shapes;
  /// Set for JSON, where a shape's name is only the key of its symbol.
  std::optional<std::map<std::string, Symbol, std::less<>>> symbols;
  std::deque<Dispatch> dispatches;
  std::deque<Transfer> transfers;
  std::deque<Call> calls;
  std::deque<Marker> markers;
};

/// Delivers the processes as one trace.
Status deliver(const std::deque<Recording>& recordings, Visitor& out);

}  // namespace utilyze::import::rocprof

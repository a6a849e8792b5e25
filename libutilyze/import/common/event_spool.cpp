#include "import/common/event_spool.h"

#include <utilyze/reader.h>

#include <algorithm>

#include "import/common/record_handler.h"
#include "trace/vocabulary.h"

namespace utilyze::import {

Dim3 dim3_of(std::optional<std::int64_t> x, std::optional<std::int64_t> y,
             std::optional<std::int64_t> z) {
  const auto side = [](auto number) { return narrow<std::uint32_t>(number).value_or(0); };
  const Dim3 size{side(x), side(y), side(z)};
  return size.x != 0 && size.y != 0 && size.z != 0 ? size : Dim3{};
}

bool is_wait(std::string_view function, std::optional<std::int64_t> start,
             std::optional<std::int64_t> end) {
  constexpr double kMinWaitNs = 20'000;
  const auto has = [&](std::string_view part) {
    return function.find(part) != std::string_view::npos;
  };
  return start && end && static_cast<double>(*end) - static_cast<double>(*start) >= kMinWaitNs &&
         (has("Synchronize") || (has("Memcpy") && launches_work(function)));
}

const Shape* EventSpool::intern(Shape shape) {
  if (shape.name.empty()) {
    shape.name = "(unnamed)";
    lose(loss::kUnnamedKernels);
  }
  return shapes_.intern(shape);
}

bool EventSpool::admit(std::optional<std::int64_t> start, std::optional<std::int64_t> end,
                       bool is_work) {
  if (!start || !end || *end < *start || *start <= -kBias || *end >= kBias ||
      (is_work && *start == 0 && *end == 0)) {
    lose(loss::kInvalidTimestamps);
    return false;
  }
  earliest_ = std::min(earliest_, *start);
  latest_ = std::max(latest_, *end);
  return true;
}

Status EventSpool::deliver(std::int64_t origin, Visitor& out, const ImportNotices& notices) {
  if (const MissingWork::Found found = missing_.find(); found.launches > 0) {
    losses_[loss::kMissingKernels] = found.launches;
    for (const auto [start, end] : found.periods) {
      add(Pause{.lacks_work = true}, start, end);
    }
  }
  Result<TraceReader> reader = held_.read_back("imported events");
  UTILYZE_TRY(reader.status());
  origin = std::max(origin > 0 && origin < kBias ? origin : 0, 1 - earliest_);
  const auto by = static_cast<Time>(origin - kBias);  // It is added modulo 2^64.
  RecordHandler shift([&](auto record) {
    if constexpr (requires { record.start; }) {
      record.start += by;
    }
    if constexpr (requires { record.end; }) {
      record.end += by;
    }
    trace::deliver(out, record);
  });
  reader->read_all(shift);

  for (const auto& [kind, count] : losses_) {
    out.on_loss({kind, count});
  }
  if (any_on_gpu_) {
    out.on_notice(notices.no_counters);
  } else {
    out.on_notice({source::kActivity, "no_gpu_events", "The trace has no GPU events.",
                   notices.how_to_record});
  }
  return {};
}

}  // namespace utilyze::import

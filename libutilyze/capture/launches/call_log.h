// Notes when and on which thread work was launched, which is what ties it to an NVTX range.
#pragma once

#include <atomic>

#include "capture/core/bounded_list.h"
#include "capture/core/record_source.h"

namespace utilyze::capture {

class CallLog final : public RecordSource, public nvidia::LaunchListener {
 public:
  using RecordSource::RecordSource;

  /// Notes calls from now on. Until then a launch costs nothing here.
  void enable();

  void tick() override { write(); }
  void finish() override { write(); }

  void launch_starting(const nvidia::Launch& launch) override { note(launch.correlation); }
  void transfer_starting(std::uint32_t correlation) override { note(correlation); }

 private:
  void note(std::uint32_t correlation);
  void write();

  std::atomic<bool> enabled_ = false;
  BoundedList<LaunchCall, 1U << 19U> calls_;  // 12 MB, and over a second at the fastest rate.
};

}  // namespace utilyze::capture

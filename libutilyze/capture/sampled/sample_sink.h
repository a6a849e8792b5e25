// Where a DeviceSampler's results go: into the trace, or to the processes that share the sampler.
#pragma once

#include <utilyze/records.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/pinned.h"

namespace utilyze::capture {

struct SamplerSettings {
  std::optional<std::chrono::nanoseconds> interval;
  std::vector<std::string> metrics;  ///< The user's.
};

/// All calls come from one thread.
class SampleSink : Pinned {
 public:
  virtual ~SampleSink() = default;

  /// A sample that is not wanted is not evaluated, which is most of its cost.
  [[nodiscard]] virtual bool wants(Time start, Time end) const = 0;
  [[nodiscard]] virtual bool wants_now() const { return true; }
  /// Whether none will ever be wanted again.
  [[nodiscard]] virtual bool is_over() const { return false; }
  /// Changes when the application shows a new kernel.
  [[nodiscard]] virtual std::uint64_t kernel_news() const { return 0; }

  /// The application need not wait any longer: samples are being taken, or not yet can be.
  virtual void started(bool is_sampling) = 0;
  /// The sampler rests while no samples are wanted, and takes a few milliseconds to go on.
  virtual void resting(bool is_resting) = 0;
  /// No sample before `until` is still to come. The sink fills in the device, as for a notice.
  virtual void samples(std::span<const Sample> samples, Time until) = 0;
  virtual void notice(const Notice& notice) = 0;
  /// Empty for an unknown number of samples.
  virtual void lost(std::optional<std::uint64_t> count) = 0;
};

}  // namespace utilyze::capture

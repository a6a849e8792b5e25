// Samples one GPU from this process: with PM Sampling where that works, else GPM, else plain NVML.
#pragma once

#include <atomic>
#include <functional>

#include "base/worker.h"
#include "capture/sampled/sample_sink.h"
#include "nvidia/counters/own_cuda.h"
#include "nvidia/nvml/rates.h"

namespace utilyze::outside {

/// CUDA and CUPTI, in this process.
struct Counters {
  /// Takes the CUPTI that the process has loaded, if that is safe, since it fits the GPU.
  static Result<Counters> open(std::uint32_t pid);

  nvidia::Api api;
  nvidia::OwnCuda cuda;
};

class GpuSource final : capture::SampleSink {
 public:
  /// Hands a visitor to the action, for each trace of this GPU. It is called on two threads.
  using Output = std::function<void(const std::function<void(Visitor&)>&)>;

  GpuSource(const nvml::Gpu& gpu, Output output)
      : gpu_(gpu), gpm_(gpu), output_(std::move(output)) {}

  /// Samples counters until `stop` is raised, or says in a notice why it cannot.
  void sample(const Result<Counters>& counters, std::chrono::nanoseconds interval,
              const Signal& stop);
  /// Raised once samples come, or never will.
  [[nodiscard]] const Signal& settled() const { return settled_; }

  /// Asks NVML until `stop` is raised: for clocks, and for what the samples lack.
  void poll(const Signal& stop);

 private:
  [[nodiscard]] bool wants(Time /*start*/, Time /*end*/) const override { return true; }
  void started(bool is_sampling) override;
  void resting(bool /*is_resting*/) override {}
  void samples(std::span<const Sample> samples, Time until) override;
  void notice(const Notice& notice) override;
  void lost(std::optional<std::uint64_t> count) override;

  void read_usage(Time now);

  nvml::Gpu gpu_;
  nvml::Gpm gpm_;
  Output output_;
  Signal settled_;
  std::atomic<Time> sampled_at_ = 0;  // When a sample last told the busy time.
  Time usage_since_ = 0;
};

}  // namespace utilyze::outside

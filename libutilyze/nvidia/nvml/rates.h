// The figures that NVML gives as the difference between two readings. Each read() covers the time
// since the one before, which should be over 100 ms ago.
#pragma once

#include <utilyze/records.h>

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "nvidia/nvml/gpu.h"

namespace utilyze::nvml {

/// Percentages are of the whole GPU's peak over elapsed time, and traffic is in bytes a second.
struct GpmValues {
  Result<double> sm;
  Result<double> occupancy;
  Result<double> tensor;
  Result<double> dram;
  Result<double> busiest_pipe;  ///< Of tensor, FP64, FP32, FP16 and integer.
  Result<double> pcie_sent;
  Result<double> pcie_received;
  Result<double> nvlink_sent;
  Result<double> nvlink_received;
  Result<double> busy;  ///< With any work on its compute engine.
};

/// Those of its counters that a Usage record has, without the busy time.
std::vector<MetricValue> as_metrics(const GpmValues& values);

/// GPU Performance Monitoring, on Hopper and later. It leaves the profiler's counters free.
class Gpm {
 public:
  explicit Gpm(Gpu gpu) : gpu_(std::move(gpu)) {}

  Result<GpmValues> read();

 private:
  using Sample = std::unique_ptr<nvmlGpmSample_st, std::function<void(nvmlGpmSample_t)>>;

  [[nodiscard]] Status check_support() const;
  [[nodiscard]] Result<Sample> take_sample() const;

  Gpu gpu_;
  Sample previous_;
};

/// NVLink's bytes a second, from a count of bytes.
class Rate {
 public:
  Result<double> read(const Result<double>& bytes);

 private:
  std::optional<double> bytes_;
  std::chrono::steady_clock::time_point time_;
};

}  // namespace utilyze::nvml

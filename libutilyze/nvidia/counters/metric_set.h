// A list of metrics configured for one chip, through CUPTI's host API, which needs no GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nvidia/api.h"

namespace utilyze::nvidia {

struct Metric {
  std::string key;                 ///< Its name in the trace.
  std::vector<std::string> names;  ///< In CUPTI.
  bool is_users = false;           ///< From UTILYZE_METRICS.
  /// Makes one value of those of several names.
  double (*derive)(std::span<const double>) = nullptr;
};

class MetricSet {
 public:
  static constexpr std::size_t kAll = SIZE_MAX;

  /// Fails for a metric that the chip does not have.
  static Result<MetricSet> create(const Api& api, CUpti_ProfilerType type, const std::string& chip,
                                  std::vector<Metric> metrics);

  [[nodiscard]] const std::vector<Metric>& metrics() const { return metrics_; }
  [[nodiscard]] CUpti_ProfilerType type() const { return type_; }
  [[nodiscard]] const std::string& chip() const { return chip_; }
  [[nodiscard]] std::vector<std::string> user_metrics() const;
  /// The built-in metrics come first in every set.
  [[nodiscard]] std::size_t built_in_count() const;
  [[nodiscard]] std::size_t passes() const { return passes_; }

  /// The names of all the metrics that the chip has for this kind of profiler, sorted.
  [[nodiscard]] Result<std::vector<std::string>> names_of_the_chip() const;

  /// CUPTI keeps the pointer to this image: the set must outlive any session configured with it.
  [[nodiscard]] std::span<const std::uint8_t> config() const { return config_; }
  /// CUPTI's names for the first `count` metrics.
  [[nodiscard]] std::span<const char*> names(std::size_t count = kAll);

  /// The first `count` metrics of one sample or range, in the order of metrics(). One that CUPTI
  /// cannot give is NaN.
  Result<std::vector<double>> evaluate(std::span<const std::uint8_t> image, std::size_t index,
                                       std::size_t count = kAll);

 private:
  using Host =
      std::unique_ptr<CUpti_Profiler_Host_Object, std::function<void(CUpti_Profiler_Host_Object*)>>;

  MetricSet(const Api& api, Host host, std::vector<Metric> metrics);
  Status build_config();
  [[nodiscard]] std::span<const Metric> first(std::size_t count) const;

  const Api* api_;
  Host host_;
  CUpti_ProfilerType type_{};
  std::string chip_;
  std::vector<Metric> metrics_;
  std::vector<const char*> names_;  // Into metrics_, whose elements stay put when it is moved.
  std::vector<std::uint8_t> config_;
  std::size_t passes_ = 0;
};

}  // namespace utilyze::nvidia

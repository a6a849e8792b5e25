// All that is worked out about one GPU, whichever traces tell of it.
#pragma once

#include <array>
#include <deque>
#include <optional>

#include "analysis/kernel_table.h"
#include "analysis/metric_table.h"
#include "analysis/timeline.h"

namespace utilyze::analysis {

class DeviceAnalysis {
 public:
  DeviceAnalysis(DeviceId id, std::string host, const Device& record, MetricTable& metrics);

  [[nodiscard]] DeviceId id() const { return row_.id; }

  /// A handle for add_kernel and add_measurement. `shape` must outlive this object.
  std::uint32_t add_shape(const Shape& shape);

  // All times are valid, and none lies before a horizon that was already given.
  void add_kernel(std::uint32_t shape, Time start, Time end);
  void add_transfer(CopyKind kind, Time start, Time end);  ///< A memset is of kind kUnknown.
  void add_sample(const Sample& sample);
  void add_measurement(std::uint32_t shape, const Measurement& measurement);
  void add_pause(Time start, Time end) { timeline_.add_pause(start, end); }

  /// Nothing that starts before `horizon` is still to come.
  void advance(Time horizon) { timeline_.advance(horizon, mixer_); }

  DeviceRow finish(KernelTable& kernels, std::vector<NoticeRow>& notices);

 private:
  /// One for each of the mixer's subjects.
  struct Entry {
    const Shape* shape = nullptr;  // Null for transfers.
    Durations durations{};
    Evidence evidence;
  };

  std::uint32_t add_entry(const Shape* shape, const Geometry& geometry);
  [[nodiscard]] bool has_foreign_activity() const;
  void solve(std::vector<NoticeRow>& notices);
  [[nodiscard]] std::optional<Value> sampled_value(std::size_t metric) const;
  void add_notice(std::vector<NoticeRow>& notices, std::string code, std::string message,
                  std::string fix) const;

  DeviceRow row_;
  Device limits_;  // Without its strings.
  MetricTable& metrics_;
  Timeline timeline_;
  SampleMixer mixer_;
  std::deque<Entry> entries_;
  std::array<std::optional<std::uint32_t>, enum_names(CopyKind{}).size()> transfer_entries_;
  NamedMeans sample_means_;
  bool has_samples_ = false;
};

}  // namespace utilyze::analysis

#include "capture/measured_device.h"

#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// Collecting synchronises the context, so it is done in batches; this bounds what a crash loses.
constexpr std::chrono::seconds kLongestBatch{1};

}  // namespace

MeasuredDevice::MeasuredDevice(const nvidia::Api& api, DeviceId id,
                               std::vector<std::string> extra_metrics, Recorder& recorder,
                               MeasurementJoin& join)
    : api_(api),
      id_(id),
      extra_metrics_(std::move(extra_metrics)),
      recorder_(recorder),
      join_(join) {}

bool MeasuredDevice::succeeded(const Status& status) {
  if (!status.ok()) {
    failed_ = true;
    recorder_.failure(source::kCounters, has_measured_ ? "Counters stopped early" : "No counters",
                      status, id_);
    pending_.clear();
    profiler_.reset();
  }
  return status.ok();
}

Status MeasuredDevice::open_range(CUcontext context) {
  if (!metrics_) {
    Result<nvidia::MetricChoice> choice = nvidia::choose_device_metrics(
        api_, CUPTI_PROFILER_TYPE_RANGE_PROFILER, id_, extra_metrics_);
    UTILYZE_TRY(choice.status());
    recorder_.left_out(choice->left_out, id_);
    metrics_ = std::move(choice->set);
  }
  // A device's counters serve one context at a time.
  if (profiler_ && profiler_->context() != context) {
    UTILYZE_TRY(collect());
    profiler_.reset();
  }
  if (!profiler_) {
    profiler_ = std::make_unique<nvidia::RangeProfiler>(api_, context, metrics_.value());
  }
  disturbed_ = false;
  return profiler_->push();
}

bool MeasuredDevice::begin(CUcontext context, std::uint32_t correlation) {
  if (failed_ || !succeeded(open_range(context))) {
    return false;
  }
  if (pending_.empty()) {
    pending_since_ = Clock::now();
  }
  pending_.emplace_back(correlation);
  recorder_.write([&](Visitor&, trace::ShapeTable&) { join_.expect(correlation); });
  return true;
}

void MeasuredDevice::end(bool launched) {
  if (!succeeded(profiler_->pop())) {
    return;
  }
  std::optional<std::uint32_t>& correlation = pending_.back();
  if (!launched) {
    recorder_.write([&](Visitor&, trace::ShapeTable&) { join_.forget(correlation.value_or(0)); });
  }
  if (!launched || disturbed_) {
    correlation.reset();
  }
  if (pending_.size() == nvidia::RangeProfiler::kCapacity ||
      Clock::now() - pending_since_ > kLongestBatch) {
    succeeded(collect());
  }
}

Status MeasuredDevice::collect() {
  const auto launches = std::exchange(pending_, {});
  const auto ranges = profiler_->collect();
  UTILYZE_TRY(ranges.status());
  const std::vector<nvidia::Metric>& metrics = metrics_.value().metrics();
  recorder_.write([&](Visitor& out, trace::ShapeTable&) {
    for (std::size_t range = 0; range < ranges->size(); ++range) {
      const std::vector<double>& row = (*ranges)[range];
      RangeValues values{.duration_ns = row.front(), .metrics = {}};
      for (std::size_t i = 1; i < row.size(); ++i) {
        values.metrics.emplace_back(metrics[i].key, row[i]);
      }
      if (const auto& correlation = launches.at(range)) {
        join_.add(*correlation, std::move(values), out);
      }
    }
  });
  has_measured_ = has_measured_ || !ranges->empty();
  return {};
}

void MeasuredDevice::release(CUcontext context) {
  if (profiler_ && (context == nullptr || context == profiler_->context())) {
    succeeded(collect());
    profiler_.reset();
  }
}

}  // namespace utilyze::capture

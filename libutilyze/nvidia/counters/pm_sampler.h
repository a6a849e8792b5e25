// The vendor calls of one device's PM Sampling session. Use it from one thread.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "base/pinned.h"
#include "nvidia/counters/metric_set.h"

namespace utilyze::nvidia {

struct SampleTimes {
  Time start = 0;
  Time end = 0;
};

struct DecodedSamples {
  std::size_t count = 0;
  bool first_is_cut =
      false;              ///< The first one's values are garbage: part of it was in the last image.
  bool more = false;      ///< The image filled up before the hardware buffer was empty.
  bool overflow = false;  ///< The hardware buffer filled up, and later samples are lost.
};

class PmSampler : Pinned {
 public:
  PmSampler(const Api& api, DeviceId device, MetricSet metrics);
  /// Gives the counters back.
  ~PmSampler();

  /// Starts or restarts sampling. After an overflow no more samples come until a restart.
  Status start(std::chrono::nanoseconds interval);
  Status stop();
  /// Goes on after stop(), which takes only a millisecond.
  Status resume();
  /// Gives the counters back until the next start().
  void release();

  /// Moves what the hardware has collected into an image that has room for `room` more samples. Be
  /// generous: when it fills up, CUPTI 13.0 loses samples without reporting it. A new image gets
  /// room for `capacity`, if that is more, since each new image can cost a sample.
  Result<DecodedSamples> decode(std::size_t room, std::size_t capacity = 0);

  /// Decodes only the first `count` metrics: more from the next decode on, and fewer once the image
  /// is full. The hardware still collects them all, so this leaves no gap.
  void decode_only(std::size_t count) { wanted_ = std::min(count, metrics().size()); }
  /// Whether the last decode left none out.
  [[nodiscard]] bool decodes_all() const { return in_image_ == metrics().size(); }

  // The times and the values of a sample from the last decode.
  Result<SampleTimes> times(std::size_t index);
  Result<std::vector<double>> values(std::size_t index) {
    return metrics_.evaluate(image_, first_ + index, in_image_);
  }

  [[nodiscard]] const MetricSet& set() const { return metrics_; }
  [[nodiscard]] const std::vector<Metric>& metrics() const { return metrics_.metrics(); }

  /// Turing and A100 can trigger only on clock cycles, so their interval moves with the clock.
  [[nodiscard]] bool counts_cycles() const { return counts_cycles_; }

 private:
  [[nodiscard]] auto session_params(auto last_field) const {
    auto params = params_up_to(last_field);
    params.pPmSamplingObject = session_;
    return params;
  }
  Status reset_image(std::size_t capacity);

  const Api& api_;
  DeviceId device_;
  MetricSet metrics_;
  bool counts_cycles_;
  bool running_ = false;
  CUpti_PmSampling_Object* session_ = nullptr;
  std::size_t wanted_ = metrics().size();
  std::size_t in_image_ = 0;  // Of the metrics.
  std::size_t capacity_ = 0;
  std::size_t first_ = 0;  // In the image, of the last decode's samples.
  std::size_t completed_ = 0;
  std::size_t free_ = 0;
  bool has_partial_ = false;
  std::vector<std::uint8_t> image_;
};

}  // namespace utilyze::nvidia

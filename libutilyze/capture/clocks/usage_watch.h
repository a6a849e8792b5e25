// Follows the devices' use between bursts, and tells when it has changed markedly.
#pragma once

#include <utilyze/records.h>

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace utilyze::capture {

/// Thread-safe. Its lock is innermost.
class UsageWatch {
 public:
  void add(const Usage& usage);

  /// Later readings are compared with the latest one.
  void take_as_usual();

  /// Whether some figure has been far from the usual in each of the last few readings.
  [[nodiscard]] bool has_changed() const;

  /// The busy percentage of the busiest device. Empty without a recent reading.
  [[nodiscard]] std::optional<double> busy_pct(Time now) const;

 private:
  struct Figure {
    std::deque<double> latest;
    std::optional<double> usual;
  };

  mutable std::mutex mutex_;
  Time read_at_ = 0;
  std::map<std::pair<std::string, DeviceId>, Figure> figures_;
};

}  // namespace utilyze::capture

// Decides which launches `exact` measures.
#pragma once

#include <utilyze/records.h>
#include <utilyze/status.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "settings/name_pattern.h"
#include "trace/shape_table.h"

namespace utilyze::capture {

enum class Verdict : std::uint8_t {
  kMeasure,
  kNotChosen,
  kCommunication,  ///< It waits for kernels of other GPUs, so isolating it could deadlock the job.
};

/// Not thread-safe.
class LaunchSelector {
 public:
  /// `pattern` is valid, or empty for all kernels; `launches` is empty for all launches.
  LaunchSelector(const std::string& pattern, std::optional<std::uint64_t> launches,
                 std::string communication = {});

  [[nodiscard]] Verdict judge(const Shape& shape, DeviceId device);

  /// Counts a launch of the shape against its allowance on that device. Gives a number for the
  /// shape.
  std::uint32_t spend(const Shape& shape, DeviceId device);
  void renew_allowances() { counts_.clear(); }

  /// Whether there was a pattern, and kernels, and it matched none of them.
  [[nodiscard]] bool pattern_unused() const { return pattern_ && !verdicts_.empty() && !matched_; }

 private:
  Verdict judge_name(const std::string& mangled);

  std::optional<NamePattern> pattern_;
  std::optional<std::uint64_t> launches_;
  std::string communication_;  // The user's patterns.
  trace::ShapeTable shapes_;
  std::vector<Verdict> verdicts_;  // By shape id.
  std::map<std::pair<std::uint32_t, DeviceId>, std::uint64_t> counts_;
  bool matched_ = false;
};

}  // namespace utilyze::capture

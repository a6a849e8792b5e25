// Decides when the wide set of counters is sampled. On a busy GPU it costs about seven times as
// much to decode as the narrow set, and each change between the two leaves a gap of about 0.1 s.
#pragma once

#include <algorithm>
#include <chrono>

namespace utilyze::capture {

/// Decoding earns a share of a core, and may save some of it up. So a run starts wide, and no
/// minute takes more than 15% of a core.
class Turns {
 public:
  using Seconds = std::chrono::duration<double>;

  /// During `elapsed`, sampling took `cpu`.
  void add(Seconds elapsed, Seconds cpu, bool gpu_works) {
    saved_ = std::min(saved_ + kShareOfACore * elapsed - cpu, kMaxSaved);
    idle_ = gpu_works ? Seconds() : idle_ + elapsed;
    working_ = idle_ >= kMaxIdle ? Seconds() : working_ + (gpu_works ? elapsed : Seconds());
    is_wide_ = is_wide_ ? saved_ > Seconds() && idle_ < kMaxIdle
                        : saved_ >= kMinSaved && working_ >= kMinWorking;
  }

  /// Decoding has not kept up.
  void spend_all() {
    saved_ = {};
    is_wide_ = false;
  }

  [[nodiscard]] bool is_wide() const { return is_wide_; }

 private:
  static constexpr double kShareOfACore = 0.1;
  static constexpr Seconds kMaxSaved{2.7};
  static constexpr Seconds kMinSaved{0.5};
  // What has been saved is not spent on a program's start-up, and a moment's work gets no gap.
  static constexpr Seconds kMaxIdle{3};
  static constexpr Seconds kMinWorking{0.5};

  Seconds saved_ = kMaxSaved;
  Seconds idle_{};
  Seconds working_{};
  bool is_wide_ = true;
};

}  // namespace utilyze::capture

// Finds the launches of another tool's file for which it has no GPU work.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace utilyze::import {

/// Feed it calls and work in any order. Times are on the tool's clock.
class MissingWork {
 public:
  struct Period {
    std::int64_t start = 0;
    std::int64_t end = 0;
  };
  struct Found {
    std::uint64_t launches = 0;
    std::vector<Period> periods{};  ///< In which their work would have run.
  };

  /// For any function of the runtime or the driver.
  void add_call(std::string_view function, std::uint64_t correlation, std::int64_t time);
  void add_work(std::uint64_t correlation, Period times, bool is_kernel) {
    work_.push_back({correlation, times, is_kernel});
  }

  [[nodiscard]] Found find();

 private:
  enum class Kind : std::uint8_t { kCaptureBegins, kLaunch, kCaptureEnds };

  struct Call {
    std::int64_t time = 0;
    std::uint64_t correlation = 0;
    Kind kind = Kind::kLaunch;
  };
  struct Work {
    std::uint64_t correlation = 0;
    Period times{};
    bool is_kernel = false;
    bool has_call = false;
  };

  void drop_captured();

  std::vector<Call> calls_;
  std::vector<Work> work_;
};

}  // namespace utilyze::import

// The kernels that a process has shown so far, and the binary that launched each.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

namespace utilyze::capture {

/// Thread-safe, with a lock that is innermost. Its size is bounded.
class KernelCatalog {
 public:
  /// A thread launches a kernel that is new to it. `binary` must last. The first one is kept.
  void add_launch(std::string_view kernel, std::string_view binary);
  /// CUPTI has recorded a new shape. Gives its binary, which lasts, or nothing if that is unknown.
  std::string_view add_record(std::string_view kernel);

  /// Changes when a kernel is first launched, and when it is first recorded.
  [[nodiscard]] std::uint64_t news() const { return news_; }

 private:
  struct Known {
    std::string_view binary{};
    bool is_recorded = false;
  };

  /// Null if there is no room.
  Known* entry_of(std::string_view kernel);

  std::mutex mutex_;
  std::map<std::size_t, Known> kernels_;  // By the hash of the name, which can take kilobytes.
  std::atomic<std::uint64_t> news_ = 0;
};

}  // namespace utilyze::capture

// The buffers that CUPTI has taken from us and not yet given back. CUPTI gives a buffer to
// whichever tool registered its callbacks last, so ours can go astray and another tool's can come
// to us.
#pragma once

#include <utilyze/records.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace utilyze::capture {

/// Thread-safe. Its lock is innermost.
class LentBuffers {
 public:
  void add(const std::uint8_t* buffer, std::size_t size, Time now);

  /// Returns false if the buffer is not one of ours.
  bool remove(const std::uint8_t* buffer, Time now);

  /// Forgets the buffers that are still out. They are never reused or freed, because the tool that
  /// received them may have freed them.
  void write_off();

  /// Leaves the buffers that are out now out of oldest(). They are still ours if they come back.
  void overlook();

  [[nodiscard]] std::size_t bytes() const;

  /// When the oldest buffer that is still out was lent.
  [[nodiscard]] std::optional<Time> oldest() const;

  /// When CUPTI last called one of our buffer callbacks; 0 if it never has.
  [[nodiscard]] Time last_callback() const;

 private:
  struct Loan {
    std::size_t size = 0;
    Time time = 0;
    bool is_overlooked = false;
  };

  mutable std::mutex mutex_;
  std::map<const std::uint8_t*, Loan> loans_;
  Time last_callback_ = 0;
};

}  // namespace utilyze::capture

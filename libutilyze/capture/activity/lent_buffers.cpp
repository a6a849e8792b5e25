#include "capture/activity/lent_buffers.h"

#include <algorithm>

namespace utilyze::capture {

void LentBuffers::add(const std::uint8_t* buffer, std::size_t size, Time now) {
  const std::scoped_lock lock(mutex_);
  last_callback_ = now;
  // If the address is listed, another tool has freed it. The loan that went astray must stay known.
  if (const auto [loan, is_new] = loans_.try_emplace(buffer, Loan{size, now}); !is_new) {
    loans_.try_emplace(nullptr, Loan{0, loan->second.time, loan->second.is_overlooked});
    loan->second = {size, now};
  }
}

bool LentBuffers::remove(const std::uint8_t* buffer, Time now) {
  const std::scoped_lock lock(mutex_);
  last_callback_ = now;
  return loans_.erase(buffer) != 0;
}

void LentBuffers::write_off() {
  const std::scoped_lock lock(mutex_);
  loans_.clear();
}

void LentBuffers::overlook() {
  const std::scoped_lock lock(mutex_);
  for (auto& [buffer, loan] : loans_) {
    loan = {0, loan.time, true};
  }
}

std::size_t LentBuffers::bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& [buffer, loan] : loans_) {
    total += loan.size;
  }
  return total;
}

std::optional<Time> LentBuffers::oldest() const {
  const std::scoped_lock lock(mutex_);
  std::optional<Time> oldest;
  for (const auto& [buffer, loan] : loans_) {
    if (!loan.is_overlooked) {
      oldest = std::min(oldest.value_or(loan.time), loan.time);
    }
  }
  return oldest;
}

Time LentBuffers::last_callback() const {
  const std::scoped_lock lock(mutex_);
  return last_callback_;
}

}  // namespace utilyze::capture

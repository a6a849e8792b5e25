// What the application launches during a burst, as it happens: records come too late to tell when
// a burst has seen enough.
#pragma once

#include <mutex>
#include <set>
#include <unordered_set>
#include <vector>

#include "nvidia/callbacks.h"
#include "trace/communication.h"

namespace utilyze::capture {

/// Thread-safe. Its lock is innermost.
class LaunchWatch final : public nvidia::LaunchListener {
 public:
  /// A burst ends here, to bound its cost and its memory.
  static constexpr std::size_t kEnoughLaunches = 60'000;

  explicit LaunchWatch(std::string communication) : communication_(std::move(communication)) {}

  void launch_starting(const nvidia::Launch& launch) override {
    const std::uint64_t name = std::hash<std::string_view>()(launch.shape.name);
    const std::scoped_lock lock(mutex_);
    if (launches_.size() < kEnoughLaunches) {
      launches_.push_back(name);
    }
    if (names_.size() < kEnoughLaunches && names_.insert(name).second) {
      communicates_ = communicates_ || may_wait_for_other_gpus(launch.shape.name, communication_);
    }
    if (launch.context != nullptr) {
      contexts_.insert(launch.context);
    }
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    launches_ = std::vector<std::uint64_t>();
    contexts_.clear();
  }

  void forget(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    contexts_.erase(context);
  }

  /// A number for each launch, which stands for its kernel.
  [[nodiscard]] std::vector<std::uint64_t> launches() const {
    const std::scoped_lock lock(mutex_);
    return launches_;
  }

  [[nodiscard]] std::size_t count() const {
    const std::scoped_lock lock(mutex_);
    return launches_.size();
  }

  /// The driver lists only primary contexts, so this is how a late attach learns of others.
  [[nodiscard]] std::set<CUcontext> contexts() const {
    const std::scoped_lock lock(mutex_);
    return contexts_;
  }

  /// Whether any kernel so far may wait for another GPU.
  [[nodiscard]] bool communicates() const { return communicates_; }

 private:
  std::string communication_;
  std::atomic<bool> communicates_ = false;

  mutable std::mutex mutex_;
  std::vector<std::uint64_t> launches_;
  std::unordered_set<std::uint64_t> names_;
  std::set<CUcontext> contexts_;
};

}  // namespace utilyze::capture

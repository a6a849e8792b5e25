// Shares CUPTI's one launch callback among its users. The callback costs about 0.7 µs a launch, so
// it is switched on only while at least one hook is enabled.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

#include "nvidia/callbacks.h"

namespace utilyze::capture {

class LaunchHooks final : public nvidia::LaunchListener {
 public:
  /// The events that a hook needs besides launches. Once switched on, they stay on.
  struct Extras {
    bool transfers = false;
    bool stream_capture = false;
    bool host = false;  ///< Waits, memory and the building of graphs.
    bool graphs = false;
  };

  explicit LaunchHooks(const nvidia::Subscriber& subscriber) : subscriber_(subscriber) {}

  /// Registers a hook, disabled. Hooks are called in the order in which they were added. Add all of
  /// them before subscribing: a launch reads the list without a lock.
  void add(nvidia::LaunchListener& hook) { entries_.emplace_back().hook = &hook; }

  /// Thread-safe. A launch that is under way may report only its start, or only its return.
  Status enable(const nvidia::LaunchListener& hook, Extras extras);
  Status disable(const nvidia::LaunchListener& hook);
  /// From now on, the hook is told of launches whenever another one is enabled.
  void overhear(const nvidia::LaunchListener& hook);

  void launch_starting(const nvidia::Launch& launch) override {
    tell<&Hook::launch_starting>(launch);
  }
  void launch_returned(bool succeeded) override { tell<&Hook::launch_returned>(succeeded); }
  void transfer_starting(std::uint32_t correlation) override {
    tell<&Hook::transfer_starting>(correlation);
  }
  void stream_capture_changed(bool began) override { tell<&Hook::stream_capture_changed>(began); }
  void host_call_starting(bool waits) override { tell<&Hook::host_call_starting>(waits); }
  void call_returned() override { tell<&Hook::call_returned>(); }
  void memory_changed(const nvidia::MemoryCall& call) override {
    tell<&Hook::memory_changed>(call);
  }
  void managed_allocation_starting(std::uint32_t correlation) override {
    tell<&Hook::managed_allocation_starting>(correlation);
  }
  void graph_node_added(std::uint64_t node, std::uint64_t original) override {
    tell<&Hook::graph_node_added>(node, original);
  }

 private:
  using Hook = nvidia::LaunchListener;

  struct Entry {
    Hook* hook = nullptr;
    std::atomic<bool> enabled = false;
    std::atomic<bool> overhears = false;
  };

  Status set_enabled(const nvidia::LaunchListener& hook, bool enabled);

  template <auto kEvent>
  void tell(const auto&... arguments) {
    for (const Entry& entry : entries_) {
      if (entry.enabled || entry.overhears) {
        (entry.hook->*kEvent)(arguments...);
      }
    }
  }

  const nvidia::Subscriber& subscriber_;
  std::deque<Entry> entries_;

  std::mutex mutex_;  // Held while CUPTI's callbacks are switched, and never during a launch.
  bool watching_launches_ = false;
};

}  // namespace utilyze::capture

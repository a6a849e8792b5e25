// Records which line of the application launched each piece of work, waited, or allocated.
#pragma once

#include <atomic>
#include <variant>

#include "capture/core/bounded_list.h"
#include "capture/core/record_source.h"
#include "capture/pytorch/caching_allocator.h"
#include "capture/pytorch/operator_sites.h"
#include "capture/stacks/allocation_table.h"
#include "capture/stacks/host_sampler.h"
#include "capture/stacks/library_watch.h"
#include "capture/stacks/stack_finder.h"
#include "capture/stacks/work_stacks.h"

namespace utilyze::capture {

/// While a process has no Python it stays off, and costs the application's threads nothing, unless
/// the settings ask for native stacks.
class StackCollector final : public RecordSource, public nvidia::LaunchListener {
 public:
  StackCollector(const Shared& shared, WorkStacks& work);

  Status start() override;
  void context_created(const NewContext& created) override;
  void context_ending(const EndingContext& ending) override;
  void tick() override;
  /// Takes no more stacks until start().
  void stop_watching();
  void set_recording(bool on) override;
  void block_begins() override { operators_.resume(true); }
  bool catch_up() override;
  void rest() override;
  void finish() override;

  void launch_starting(const nvidia::Launch& launch) override;
  void launch_returned(bool succeeded) override;
  void transfer_starting(std::uint32_t correlation) override;
  void stream_capture_changed(bool began) override { operators_.capture_changed(began); }
  void host_call_starting(bool waits) override;
  void call_returned() override;
  void memory_changed(const nvidia::MemoryCall& call) override;
  void managed_allocation_starting(std::uint32_t correlation) override;
  void graph_node_added(std::uint64_t node, std::uint64_t original) override;

 private:
  using Record = std::variant<HostSample, Allocation, TimedLaunch>;

  void watch();
  void find_pytorch();
  void find_late_libraries();
  void note_late_python();
  LaunchingThread& enter_call();
  StackId note_work(LaunchingThread& thread, std::uint32_t correlation, const Shape& shape);
  void note_binary(LaunchingThread& thread, const nvidia::Launch& launch);
  void note_memory(AllocationTable& table, const nvidia::MemoryCall& call);
  void queue(Allocation record);
  [[nodiscard]] bool times_calls() const;
  void begin_timing(LaunchingThread& thread, StackId stack, bool waits);
  void write();
  void write_notices();

  WorkStacks& work_;
  StackFinder finder_;
  OperatorSites operators_;
  AllocationTable allocations_;
  AllocationTable tensors_;
  CachingAllocator allocator_;
  HostSampler sampler_;
  std::atomic<Time> started_at_ = 0;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_on_ = false;
  std::atomic<bool> missed_allocations_ = false;
  // Only tick() uses these two.
  Clock::time_point next_check_;
  LibraryWatch libraries_;

  BoundedList<Record, 1U << 17U> queued_;
};

}  // namespace utilyze::capture

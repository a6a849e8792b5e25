// Puts one process's unified-memory events into time order, and charges each to its pages, its
// allocation and the kernel that was running.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/common/time_order.h"
#include "analysis/memory/page_model.h"

namespace utilyze::analysis {

class MemoryReplay {
 public:
  /// Events on the page of `watched_address` go into its history.
  explicit MemoryReplay(std::optional<std::uint64_t> watched_address)
      : watched_address_(watched_address) {}

  /// 0 if it is unknown.
  void set_pid(std::uint32_t pid) { pid_ = pid; }

  // In any order, but not before a horizon that was already given. The kernel's name must stay
  // valid.
  void add(const UmEvent& event) { events_.push(event); }
  void add_allocation(const UmAllocation& record, std::optional<SourceLine> at);
  void add_kernel(DeviceId device, Time start, Time end, std::string_view name) {
    kernels_.push({start, end, name, device});
  }

  void advance(Time horizon);
  UnifiedMemory finish();

 private:
  struct Running {
    Time start = 0;
    Time end = 0;
    std::string_view name;
    DeviceId device = 0;
  };
  struct Gpu {
    std::vector<Running> running;
    Time stalled_until = 0;
  };
  using Allocations = std::map<std::uint64_t, AllocationRow>;

  void replay(const UmEvent& event);
  void move_or_touch(const UmEvent& event);
  void charge_kernel(const UmEvent& event, const Traffic& traffic);
  void charge_allocations(const UmEvent& event, const Traffic& traffic);
  Allocations::iterator first_reaching(std::uint64_t address);
  void allocate(const UmEvent& event);
  Allocations::iterator release(Allocations::iterator allocation);
  void retire(PageRange pages, AllocationRow& owner);
  void watch(const UmEvent& event);

  UnifiedMemory out_;
  std::optional<std::uint64_t> watched_address_;
  std::uint32_t pid_ = 0;
  PageModel model_{out_};

  TimeQueue<UmEvent> events_;
  TimeQueue<Running> kernels_;
  std::deque<std::pair<std::string, std::optional<SourceLine>>> names_;

  std::map<std::tuple<Processor, Processor, MigrationCause>, MigrationRow> migrations_;
  std::map<std::pair<Processor, Access>, std::uint64_t> faults_;
  std::map<DeviceId, Gpu> gpus_;
  std::map<std::string_view, KernelTraffic> by_kernel_;
  Allocations allocations_;
  AllocationRow elsewhere_;
};

}  // namespace utilyze::analysis

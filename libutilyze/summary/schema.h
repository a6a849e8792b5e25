// What a summary stores of each struct. A member's place in its list, from 1, is its number in the
// file. So a list may only grow at its end. Version 1 has the same numbers, as far as it goes.
#pragma once

#include <cmath>
#include <exception>
#include <tuple>
#include <utility>
#include <vector>

#include "profile/profile.h"

namespace utilyze::summary {

/// Its context is the number of its stack.
struct StoredEntry : Entry {
  std::uint32_t call = 0;
};

struct StoredLayer : Layer {
  std::uint32_t instances = 0;
};

/// A profile whose Breakdown is in plain lists.
struct StoredProfile : Profile {
  std::vector<SourceLine> places;    ///< From number 1 on.
  std::vector<Stacks::Node> frames;  ///< So are these.
  std::vector<KernelRecord> kernels;
  std::vector<ShapeRecord> shapes;
  std::vector<StoredEntry> entries;
  std::vector<StoredLayer> layers;  ///< From number 1 on, and so are the operators.
  std::vector<Operator> operators;
};

template <class Key, class Item>
auto fields(std::pair<Key, Item>& s) {
  return std::tie(s.first, s.second);
}
inline auto fields(Mean& s) { return std::tie(s.sum, s.weight); }
inline auto fields(Histogram& s) { return std::tie(s.shift, s.bins); }
inline auto fields(Course& s) { return std::tie(s.shift, s.start, s.end, s.bins); }
inline auto fields(Extent& s) { return std::tie(s.start, s.end); }
inline auto fields(Dim3& s) { return std::tie(s.x, s.y, s.z); }
inline auto fields(SourceLine& s) { return std::tie(s.file, s.line, s.function); }
inline auto fields(LineShare& s) { return std::tie(s.at, s.amount, s.callee, s.layer); }
inline auto fields(SourceMix& s) { return std::tie(s.ns); }

inline auto fields(Stacks::Node& s) { return std::tie(s.parent, s.place, s.is_users, s.layer); }
inline auto fields(StoredLayer& s) { return std::tie(s.parent, s.name, s.class_name, s.instances); }
inline auto fields(Operator& s) { return std::tie(s.name, s.inputs); }
inline auto fields(Timing& s) {
  return std::tie(s.count, s.total_ns, s.min_ns, s.max_ns, s.median_ns, s.medians);
}
inline auto fields(Trimmed& s) { return std::tie(s.total_ns, s.variance); }
inline auto fields(Launches& s) {
  return std::tie(s.timing, s.trimmed, s.charged, s.charged_trimmed, s.measured_launches, s.means,
                  s.startup_count, s.startup_ns, s.without_startup);
}
inline auto fields(Occupancy& s) { return std::tie(s.blocks_per_sm, s.limiter, s.pct); }
inline auto fields(KernelRecord& s) {
  return std::tie(static_cast<Launches&>(s), s.mangled_name, s.first_start, s.origin);
}
inline auto fields(ShapeRecord& s) {
  return std::tie(static_cast<Launches&>(s), s.kernel, s.grid, s.block, s.shared_bytes, s.registers,
                  s.occupancy, s.local_bytes);
}
inline auto fields(PotentialSavings& s) {
  return std::tie(s.grid, s.occupancy, s.bandwidth, s.tensor_cores, s.last_wave, s.bank_conflicts,
                  s.divergence, s.fp64, s.unexplained, s.uncoalesced, s.atomics, s.spills);
}
inline auto fields(Measures& s) {
  return std::tie(s.kernel_count, s.kernel_ns, s.recorded_ns, s.inseparable_ns, s.pooled_ns,
                  s.transfer_count, s.transfer_ns, s.loading_ns, s.backward_ns, s.idle_ns,
                  s.startup_idle_ns, s.limited_ns, s.savings, s.counter_sums, s.startup_ns,
                  s.call_count);
}
inline auto fields(StoredEntry& s) {
  return std::tie(s.kernel, s.shape, s.context, s.measures, s.call);
}
inline auto fields(SourceVersion& s) { return std::tie(s.read_by, s.bytes); }
inline auto fields(StallCounts& s) { return std::tie(s.by_reason, s.by_line, s.callees, s.files); }

inline auto fields(StepSplit& s) {
  return std::tie(s.idle_ns, s.copies_only_ns, s.communication_only_ns, s.kernels_ns, s.missing_ns);
}
inline auto fields(GraphPasses& s) { return std::tie(s.count, s.lengths); }
inline auto fields(TracingTime& s) { return std::tie(s.ns, s.error_ns); }
inline auto fields(SlowSteps& s) {
  return std::tie(s.count, s.numbers, s.longest_ns, s.excess_ns, s.idle_ns, s.copies_ns,
                  s.kernel_count, s.open_range, s.lines, s.lines_are_sampled);
}
inline auto fields(LoopRow& s) {
  return std::tie(s.device, s.kind, s.source, s.marker, s.is_main, s.count, s.warm_up_count,
                  s.timed_count, s.work_pct, s.median_ns, s.p95_ns, s.max_ns, s.spread_ns, s.gpu_ns,
                  s.kernel_count, s.time, s.sm_active_pct, s.flops_pct, s.energy_j, s.prefill_ns,
                  s.slow, s.start, s.main_ns, s.lengths, s.gpu_medians, s.kernel_medians,
                  s.prefill_medians, s.at, s.tracing, s.graphs, s.flops, s.estimated_flops_pct,
                  s.rank);
}

inline auto fields(TimeSplit& s) {
  return std::tie(s.copies_only_ns, s.communication_only_ns, s.kernels_ns, s.communication_ns,
                  s.startup_idle_ns, s.startup.idle_ns, s.startup.copies_only_ns, s.sms_at_work_ns,
                  s.source, s.startup.compiling_idle_ns, s.startup.communication_only_ns,
                  s.startup.sms_at_work_ns, s.startup.counter_sums, s.waiting_ns,
                  s.startup.waiting_ns);
}
inline auto fields(HoldUp& s) { return std::tie(s.ns, s.usual_ns, s.lines, s.thread); }
inline auto fields(ThreadRow& s) {
  return std::tie(s.name, s.count, s.seen_ns, s.state_known_ns, s.running_ns, s.gil_known_ns,
                  s.gil_ns, s.gil_wait_ns, s.drives_gpu, s.idle_ns, s.lines);
}
inline auto fields(Gaps& s) {
  return std::tie(s.long_ns, s.long_count, s.longest_ns, s.short_ns, s.short_count,
                  s.avoidable_short_ns, s.tracing_ns, s.short_in_graphs_ns, s.in_slow_steps_ns,
                  s.in_slow_steps_count, s.longest_usual_ns, s.lines_are_sampled,
                  s.longest_steady_ns, s.waited_for, s.waited_for_pct, s.open_range,
                  s.open_range_pct, s.long_lines, s.short_lines, s.gil, s.collection);
}
inline auto fields(WorkTimes& s) {
  return std::tie(s.recorded, s.busy, s.paused, s.has_edge_pause);
}
inline auto fields(SampleDoubts& s) {
  return std::tie(s.foreign, s.crowded, s.pooled, s.without_units);
}
inline auto fields(Ceiling& s) { return std::tie(s.least_ns, s.source); }
inline auto fields(Clocks& s) {
  return std::tie(s.sm_mhz, s.memory_mhz, s.power_w, s.power_limit_w, s.throttled_pct,
                  s.throttle_reasons);
}
inline auto fields(ElementwiseRun& s) {
  return std::tie(s.kernels, s.length, s.count, s.total_ns, s.saving_ns, s.dram_pct, s.foreach,
                  s.at, s.callee);
}
inline auto fields(HostSync& s) { return std::tie(s.at, s.count, s.wait_ns, s.cost_ns, s.callee); }
inline auto fields(MemoryGrowth& s) {
  return std::tie(s.step_bytes, s.first_bytes, s.last_bytes, s.is_of_tensors, s.holders);
}
inline auto fields(MemoryPeak& s) { return std::tie(s.bytes, s.time, s.holders); }
inline auto fields(MemoryFailure& s) { return std::tie(s.asked, s.ends_work, s.tensors); }
inline auto fields(Compilation& s) {
  return std::tie(s.kind, s.at, s.count, s.total_ns, s.late_count, s.late_ns, s.late_startup_ns);
}
inline auto fields(DeviceRow& s) {
  return std::tie(s.id, s.name, s.uuid, s.host, s.span_ns, s.busy_ns, s.paused_ns, s.kernel_count,
                  s.time, s.gaps, s.time.startup.kernels_ns, s.has_steady_state, s.stalled,
                  s.has_waits, s.work_times, s.usage, s.sampled_pct, s.doubts, s.counter_sums,
                  s.means, s.sm_count, s.ceiling, s.clocks, s.elementwise_runs, s.syncs,
                  s.launch_call_ns, s.growth, s.failure, s.compilations, s.compute_major,
                  s.reading_ns);
}

inline auto fields(Processor& s) { return std::tie(s.kind, s.device); }
inline auto fields(MigrationRow& s) { return std::tie(s.from, s.to, s.cause, s.count, s.bytes); }
inline auto fields(FaultRow& s) { return std::tie(s.processor, s.access, s.count); }
inline auto fields(Bounce& s) {
  return std::tie(s.pid, s.address, s.bytes, s.moves, s.processors, s.cost_ns, s.remedy);
}
inline auto fields(AllocationRow& s) { return std::tie(s.pid, s.address, s.bytes, s.at); }
inline auto fields(UnifiedMemory& s) {
  return std::tie(s.recorded, s.faults_recorded, s.migrations, s.faults, s.evicted_bytes, s.bounces,
                  s.allocations, s.is_whole);
}

inline auto fields(ProcessTime& s) {
  return std::tie(s.span_ns, s.busy_ns, s.compute_ns, s.communication_ns,
                  s.exposed_communication_ns, s.kernel_count, s.start, s.device, s.is_matched,
                  s.wait_ns, s.exposed_wait_ns, s.late_ns);
}
inline auto fields(CollectiveRow& s) {
  return std::tie(s.operation, s.group, s.group_size, s.size_bits, s.members, s.count, s.bytes,
                  s.total_ns, s.matched_count, s.matched_bytes, s.transfer_ns, s.wait_ns, s.lines,
                  s.traced_ranks);
}
inline auto fields(LateRank& s) { return std::tie(s.rank, s.cause, s.ns, s.lines, s.cost_ns); }
inline auto fields(Lateness& s) {
  return std::tie(s.ns, s.saving_ns, s.compared_ns, s.step_ns, s.ranks, s.late_steps, s.outside_ns,
                  s.outside_saving_ns, s.outside_compared_ns);
}
inline auto fields(Stage& s) {
  return std::tie(s.rank, s.span_ns, s.compute_ns, s.host_ns, s.wait_ns, s.compute_lines,
                  s.host_lines);
}
inline auto fields(HangParty& s) {
  return std::tie(s.ranks, s.has_entered, s.operation, s.bytes, s.at, s.waits_elsewhere);
}
inline auto fields(Hang& s) {
  return std::tie(s.group, s.group_size, s.number, s.waited_ns, s.parties);
}
inline auto fields(Ranks& s) {
  return std::tie(s.are_gpus, s.collectives, s.lateness, s.stages, s.hangs, s.may_hide_hang);
}
inline auto fields(Bursts& s) {
  return std::tie(s.count, s.requested, s.cost_ns, s.attached_cost_ns, s.wall);
}
inline auto fields(ProcessRow& s) {
  return std::tie(s.pid, s.host, s.program, s.job, s.bursts, s.rank, s.gpus, s.has_pid,
                  s.is_incomplete);
}
inline auto fields(TransferRow& s) {
  return std::tie(s.count, s.total_ns, s.pageable_count, s.pageable_ns, s.kind, s.bytes,
                  s.copy_kind, s.startup_count, s.startup_bytes, s.startup_ns);
}
inline auto fields(LossRow& s) { return std::tie(s.kind, s.count); }
inline auto fields(NoticeRow& s) { return std::tie(s.source, s.code, s.message, s.fix, s.device); }
inline auto fields(Finding& s) {
  return std::tie(s.id, s.message, s.cost_ns, s.source, s.evidence, s.next_step, s.lines);
}
inline auto fields(StoredProfile& s) {
  return std::tie(s.metrics, s.processes, s.devices, s.loops, s.places, s.frames, s.kernels,
                  s.shapes, s.entries, s.stalls, s.transfers, s.unified_memory, s.course, s.losses,
                  s.notices, s.stored_findings, s.missing_ranks, s.first_work, s.bursts, s.complete,
                  s.amd_only, s.copies_recorded, s.has_stacks, s.has_stalls, s.is_in_parts,
                  s.layers, s.operators, s.ranks, s.threads, s.has_outside);
}

/// Calls `action(number, member)`.
template <class Struct, class Action>
void for_each_field(Struct& value, const Action& action) {
  std::uint32_t number = 0;
  std::apply([&](auto&... member) { (action(++number, member), ...); }, fields(value));
}

template <class T>
concept Keyed = requires { typename T::mapped_type; };

/// What a reader throws.
struct Malformed : std::exception {};
struct TooLarge : std::exception {};

/// A few bytes of a file can stand for a large struct, so readers count what they allocate.
struct MemoryBudget {
  std::uint64_t left = 0;

  void take(std::uint64_t bytes) {
    constexpr std::uint64_t kOverhead = 48;
    if (bytes + kOverhead > left) {
      throw TooLarge();
    }
    left -= bytes + kOverhead;
  }
};

/// Figures are multiplied with each other, which must stay finite.
inline double plausible(double value) {
  return std::abs(value) <= 1e38 ? value : throw Malformed();
}

}  // namespace utilyze::summary

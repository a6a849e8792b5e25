// The fields of every record, written down once for the binary and the text form.
//
// Contract: a chunk type, a column id and a field name never change or get reused. New ones may be
// added; a reader skips those it does not know and gives absent columns their defaults.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <string_view>
#include <tuple>

namespace utilyze::trace {

/// How an integer column is stored. The other types have one coding each: see columns.h.
enum class Coding : std::uint8_t {
  kPlain,
  kDelta,    ///< Difference from the previous row.
  kAddress,  ///< As kDelta; a hexadecimal string in the text form.
  kStart,    ///< Difference from the previous row's end, or its start if the record has no end.
  kEnd,      ///< Difference from the same row's start.
};

/// Whether a line of the text form must have the field. Optional ones are written only if set.
enum class Need : std::uint8_t { kOptional, kRequired };

template <Coding C, class Record, class T>
struct Field {
  using Type = T;
  static constexpr Coding kCoding = C;
  std::uint32_t column;
  std::string_view name;
  T Record::* member;
  Need need;
};

template <Coding C = Coding::kPlain, class Record, class T>
constexpr auto required(std::uint32_t column, std::string_view name, T Record::* member) {
  return Field<C, Record, T>{column, name, member, Need::kRequired};
}

template <Coding C = Coding::kPlain, class Record, class T>
constexpr auto optional(std::uint32_t column, std::string_view name, T Record::* member) {
  return Field<C, Record, T>{column, name, member, Need::kOptional};
}

// Columns 1 and 2 are the times, in every record that has them.
template <class R>
inline constexpr auto kStart = required<Coding::kStart>(1, "start", &R::start);
template <class R>
inline constexpr auto kEnd = required<Coding::kEnd>(2, "end", &R::end);
template <class R>
inline constexpr auto kDevice = required(3, "device", &R::device);
template <class R>
inline constexpr auto kStream = optional(4, "stream", &R::stream);
template <class R>
inline constexpr auto kCorrelation = optional<Coding::kDelta>(5, "correlation", &R::correlation);
template <class R>
inline constexpr auto kGraph = optional(6, "graph", &R::graph);
template <class R>
inline constexpr auto kStack = optional(16, "stack", &R::stack);
template <class R>
inline constexpr auto kAddress = required<Coding::kAddress>(3, "address", &R::address);

template <class Record, class... Fields>
struct Description {
  std::uint16_t chunk_type;
  std::string_view name;
  void (Visitor::*deliver)(const Record&);
  std::tuple<Fields...> fields;
};

template <class Record, class... Fields>
constexpr auto describe(std::uint16_t chunk_type, std::string_view name,
                        void (Visitor::*deliver)(const Record&), Fields... fields) {
  return Description<Record, Fields...>{chunk_type, name, deliver, {fields...}};
}

/// The chunk that closes a finished trace. It has no records.
inline constexpr std::uint16_t kEndChunkType = 0;

template <class Record>
inline constexpr auto kSchema = nullptr;

template <>
inline constexpr auto kSchema<Process> = describe(
    1, "process", &Visitor::on_process, required(1, "pid", &Process::pid),
    optional(2, "host", &Process::host), optional(3, "rank", &Process::rank),
    optional(4, "job", &Process::job), optional(5, "program", &Process::program),
    optional(6, "world_size", &Process::world_size),
    optional(7, "cupti_version", &Process::cupti_version), optional(8, "run_id", &Process::run_id));

template <>
inline constexpr auto kSchema<Device> = describe(
    2, "device", &Visitor::on_device, required(1, "id", &Device::id),
    optional(2, "name", &Device::name), optional(3, "uuid", &Device::uuid),
    optional(4, "sm_count", &Device::sm_count),
    optional(5, "max_warps_per_sm", &Device::max_warps_per_sm),
    optional(6, "max_blocks_per_sm", &Device::max_blocks_per_sm),
    optional(7, "registers_per_sm", &Device::registers_per_sm),
    optional(8, "shared_bytes_per_sm", &Device::shared_bytes_per_sm),
    optional(9, "reserved_shared_bytes_per_block", &Device::reserved_shared_bytes_per_block),
    optional(10, "compute_major", &Device::compute_major),
    optional(11, "compute_minor", &Device::compute_minor));

// Shapes are not delivered: kernels and measurements point to them, and hold their fields (all but
// the id) in the text form.
template <>
inline constexpr auto kSchema<Shape> = describe<Shape>(
    3, "shape", nullptr, required<Coding::kDelta>(1, "id", &Shape::id),
    required(2, "name", &Shape::name), optional(3, "grid", &Shape::grid),
    optional(4, "block", &Shape::block), optional(5, "registers", &Shape::registers),
    optional(6, "shared_bytes", &Shape::shared_bytes), optional(7, "sm_count", &Shape::sm_count),
    optional(8, "local_bytes", &Shape::local_bytes), optional(9, "binary", &Shape::binary));

template <>
inline constexpr auto kSchema<Kernel> =
    describe(4, "kernel", &Visitor::on_kernel, kDevice<Kernel>, kStream<Kernel>, kStart<Kernel>,
             kEnd<Kernel>, required(7, "shape", &Kernel::shape), kCorrelation<Kernel>,
             kGraph<Kernel>, kStack<Kernel>);

template <>
inline constexpr auto kSchema<Copy> = describe(
    5, "copy", &Visitor::on_copy, kDevice<Copy>, kStream<Copy>, kStart<Copy>, kEnd<Copy>,
    optional(7, "bytes", &Copy::bytes), optional(8, "kind", &Copy::kind),
    optional(9, "from_memory", &Copy::from_memory), optional(10, "to_memory", &Copy::to_memory),
    optional(11, "from_device", &Copy::from_device), optional(12, "to_device", &Copy::to_device),
    kCorrelation<Copy>, kGraph<Copy>, optional(13, "count", &Copy::count), kStack<Copy>);

template <>
inline constexpr auto kSchema<Memset> =
    describe(6, "memset", &Visitor::on_memset, kDevice<Memset>, kStream<Memset>, kStart<Memset>,
             kEnd<Memset>, optional(7, "bytes", &Memset::bytes), kCorrelation<Memset>,
             kGraph<Memset>, kStack<Memset>);

template <>
inline constexpr auto kSchema<Sample> =
    describe(7, "sample", &Visitor::on_sample, kDevice<Sample>, kStart<Sample>, kEnd<Sample>,
             required(4, "metrics", &Sample::metrics));

template <>
inline constexpr auto kSchema<Measurement> =
    describe(8, "measurement", &Visitor::on_measurement, kDevice<Measurement>, kStart<Measurement>,
             kEnd<Measurement>, required(7, "shape", &Measurement::shape),
             required(4, "metrics", &Measurement::metrics));

template <>
inline constexpr auto kSchema<Range> =
    describe(9, "range", &Visitor::on_range, kStart<Range>, kEnd<Range>,
             required(3, "name", &Range::name), optional(4, "domain", &Range::domain),
             optional(5, "thread", &Range::thread), optional(6, "unfinished", &Range::unfinished));

template <>
inline constexpr auto kSchema<Mark> =
    describe(10, "mark", &Visitor::on_mark, kStart<Mark>, required(3, "name", &Mark::name),
             optional(4, "domain", &Mark::domain), optional(5, "thread", &Mark::thread));

template <>
inline constexpr auto kSchema<Pause> =
    describe(11, "pause", &Visitor::on_pause, kStart<Pause>, kEnd<Pause>,
             optional(3, "lacks_work", &Pause::lacks_work));

template <>
inline constexpr auto kSchema<UmFault> = describe(
    12, "um_fault", &Visitor::on_um_fault, required(4, "processor", &UmFault::processor),
    kStart<UmFault>, kEnd<UmFault>, kAddress<UmFault>, required(5, "access", &UmFault::access),
    required(6, "count", &UmFault::count), optional<Coding::kAddress>(7, "pc", &UmFault::pc));

template <>
inline constexpr auto kSchema<UmMigration> =
    describe(13, "um_migration", &Visitor::on_um_migration, required(4, "from", &UmMigration::from),
             required(5, "to", &UmMigration::to), kStart<UmMigration>, kEnd<UmMigration>,
             kAddress<UmMigration>, required(6, "bytes", &UmMigration::bytes),
             required(7, "cause", &UmMigration::cause));

template <>
inline constexpr auto kSchema<UmRemoteMap> = describe(
    14, "um_remote_map", &Visitor::on_um_remote_map,
    required(4, "processor", &UmRemoteMap::processor), required(5, "holder", &UmRemoteMap::holder),
    kStart<UmRemoteMap>, kAddress<UmRemoteMap>, required(6, "bytes", &UmRemoteMap::bytes),
    optional(7, "cause", &UmRemoteMap::cause));

template <>
inline constexpr auto kSchema<UmThrashing> = describe(
    15, "um_thrashing", &Visitor::on_um_thrashing, kStart<UmThrashing>, kAddress<UmThrashing>,
    required(4, "bytes", &UmThrashing::bytes), optional(5, "gpu_mask", &UmThrashing::gpu_mask),
    optional(6, "cpu", &UmThrashing::cpu));

template <>
inline constexpr auto kSchema<UmThrottle> = describe(
    16, "um_throttle", &Visitor::on_um_throttle, required(4, "processor", &UmThrottle::processor),
    kStart<UmThrottle>, kEnd<UmThrottle>, kAddress<UmThrottle>);

template <>
inline constexpr auto kSchema<UmAllocation> =
    describe(17, "um_allocation", &Visitor::on_um_allocation, kStart<UmAllocation>,
             kAddress<UmAllocation>, required(4, "bytes", &UmAllocation::bytes),
             optional(5, "name", &UmAllocation::name), kStack<UmAllocation>);

template <>
inline constexpr auto kSchema<UmFree> =
    describe(18, "um_free", &Visitor::on_um_free, kStart<UmFree>, kAddress<UmFree>);

template <>
inline constexpr auto kSchema<Loss> =
    describe(19, "loss", &Visitor::on_loss, required(1, "kind", &Loss::kind),
             optional(2, "count", &Loss::count));

template <>
inline constexpr auto kSchema<Notice> =
    describe(20, "notice", &Visitor::on_notice, required(1, "source", &Notice::source),
             required(2, "code", &Notice::code), required(3, "message", &Notice::message),
             optional(4, "fix", &Notice::fix), optional(5, "device", &Notice::device));

template <>
inline constexpr auto kSchema<LaunchCall> =
    describe(21, "launch", &Visitor::on_launch_call, kStart<LaunchCall>,
             required<Coding::kDelta>(3, "correlation", &LaunchCall::correlation),
             optional(4, "thread", &LaunchCall::thread), kStack<LaunchCall>);

template <>
inline constexpr auto kSchema<ClockReading> =
    describe(22, "clocks", &Visitor::on_clock_reading, kDevice<ClockReading>, kStart<ClockReading>,
             optional(4, "sm_mhz", &ClockReading::sm_mhz),
             optional(5, "memory_mhz", &ClockReading::memory_mhz),
             optional(6, "power_mw", &ClockReading::power_mw),
             optional(7, "power_limit_mw", &ClockReading::power_limit_mw),
             optional(8, "throttle", &ClockReading::throttle));

template <>
inline constexpr auto kSchema<Frame> = describe(
    23, "frame", &Visitor::on_frame, required<Coding::kDelta>(1, "id", &Frame::id),
    optional(2, "parent", &Frame::parent), optional(3, "file", &Frame::file),
    optional(4, "line", &Frame::line), optional(5, "function", &Frame::function),
    optional(6, "kind", &Frame::kind), optional<Coding::kAddress>(7, "address", &Frame::address),
    optional(8, "build_id", &Frame::build_id), optional(9, "detail", &Frame::detail),
    optional(10, "count", &Frame::count));

template <>
inline constexpr auto kSchema<HostSample> =
    describe(24, "host_sample", &Visitor::on_host_sample, kStart<HostSample>, kEnd<HostSample>,
             kStack<HostSample>, optional(3, "thread", &HostSample::thread),
             optional(4, "waits", &HostSample::waits));

template <>
inline constexpr auto kSchema<Allocation> = describe(
    25, "allocation", &Visitor::on_allocation, kDevice<Allocation>, kStart<Allocation>,
    required(4, "bytes", &Allocation::bytes), kStack<Allocation>,
    optional(5, "released", &Allocation::released), optional(6, "tensor", &Allocation::tensor),
    optional(7, "failed", &Allocation::failed));

template <>
inline constexpr auto kSchema<Stall> =
    describe(26, "stall", &Visitor::on_stall, kDevice<Stall>, kStart<Stall>, kEnd<Stall>,
             required(4, "kernel", &Stall::kernel), required(5, "reason", &Stall::reason),
             required(6, "samples", &Stall::samples), optional(7, "file", &Stall::file),
             optional(8, "line", &Stall::line), kStack<Stall>);

template <>
inline constexpr auto kSchema<Burst> =
    describe(27, "burst", &Visitor::on_burst, kStart<Burst>, kEnd<Burst>,
             optional(3, "cause", &Burst::cause), optional(4, "cost_ns", &Burst::cost_ns),
             optional(5, "attached_cost_ns", &Burst::attached_cost_ns),
             optional(6, "outside", &Burst::outside));

template <>
inline constexpr auto kSchema<Usage> =
    describe(28, "usage", &Visitor::on_usage, kDevice<Usage>, kStart<Usage>, kEnd<Usage>,
             required(4, "metrics", &Usage::metrics));

template <>
inline constexpr auto kSchema<Segment> =
    describe(29, "segment", &Visitor::on_segment, required(1, "run", &Segment::run),
             required(2, "index", &Segment::index));

template <>
inline constexpr auto kSchema<TimedLaunch> =
    describe(30, "timed_launch", &Visitor::on_timed_launch, kStart<TimedLaunch>, kEnd<TimedLaunch>,
             optional(3, "own_ns", &TimedLaunch::own_ns));

template <class Record, class... Fields>
constexpr auto describe_call(std::uint16_t chunk_type, std::string_view name,
                             void (Visitor::*deliver)(const Record&), Fields... fields) {
  using Call = CollectiveCall;
  return describe(
      chunk_type, name, deliver, fields..., optional(5, "group", &Call::group),
      optional(6, "group_size", &Call::group_size), optional(7, "group_rank", &Call::group_rank),
      optional(8, "operation", &Call::operation), optional(9, "sequence", &Call::sequence),
      optional(10, "bytes", &Call::bytes), optional(11, "peer", &Call::peer));
}

template <>
inline constexpr auto kSchema<Collective> =
    describe_call(31, "collective", &Visitor::on_collective, kDevice<Collective>,
                  kStream<Collective>, kStart<Collective>);

template <>
inline constexpr auto kSchema<LastCall> =
    describe_call(32, "last_call", &Visitor::on_last_call, kStart<LastCall>,
                  optional(3, "since", &LastCall::since), kStack<LastCall>);

template <>
inline constexpr auto kSchema<Thread> =
    describe(33, "thread", &Visitor::on_thread, required(1, "id", &Thread::id),
             optional(2, "name", &Thread::name), optional(3, "knows_gil", &Thread::knows_gil),
             optional(4, "is_child", &Thread::is_child));

template <>
inline constexpr auto kSchema<ThreadSample> = describe(
    34, "thread_sample", &Visitor::on_thread_sample, kStart<ThreadSample>, kEnd<ThreadSample>,
    required(3, "thread", &ThreadSample::thread), required(4, "looks", &ThreadSample::looks),
    kStack<ThreadSample>, optional(5, "state", &ThreadSample::state),
    optional(6, "holds_gil", &ThreadSample::holds_gil),
    optional(7, "launches", &ThreadSample::launches), optional(8, "cause", &ThreadSample::cause));

/// Instantiates `Target` with every record type that a Visitor receives.
template <template <class...> class Target>
using WithAllRecords =
    Target<Process, Device, Kernel, Copy, Memset, Sample, Measurement, Range, Mark, Pause, UmFault,
           UmMigration, UmRemoteMap, UmThrashing, UmThrottle, UmAllocation, UmFree, Loss, Notice,
           LaunchCall, ClockReading, Frame, HostSample, Allocation, Stall, Burst, Usage, Segment,
           TimedLaunch, Collective, LastCall, Thread, ThreadSample>;

/// Calls `action` with a default record of each type, until it returns true.
template <class Action>
bool any_record_type(const Action& action) {
  return std::apply([&](const auto&... record) { return (action(record) || ...); },
                    WithAllRecords<std::tuple>{});
}

template <class Record, class Action>
void for_each_field(const Action& action) {
  std::apply([&](const auto&... field) { (action(field), ...); }, kSchema<Record>.fields);
}

template <class Record>
void deliver(Visitor& visitor, const Record& record) {
  (visitor.*kSchema<Record>.deliver)(record);
}

template <class Record>
concept Timed = requires(Record record) { record.start; };

template <class Record>
concept Shaped = requires(Record record) { record.shape; };

/// A Visitor that passes every record to one overloaded `Handler::handle`.
template <class Handler>
class UniformVisitor : public Visitor {
 public:
  void on_process(const Process& record) final { handler().handle(record); }
  void on_device(const Device& record) final { handler().handle(record); }
  void on_kernel(const Kernel& record) final { handler().handle(record); }
  void on_copy(const Copy& record) final { handler().handle(record); }
  void on_memset(const Memset& record) final { handler().handle(record); }
  void on_sample(const Sample& record) final { handler().handle(record); }
  void on_measurement(const Measurement& record) final { handler().handle(record); }
  void on_range(const Range& record) final { handler().handle(record); }
  void on_mark(const Mark& record) final { handler().handle(record); }
  void on_pause(const Pause& record) final { handler().handle(record); }
  void on_um_fault(const UmFault& record) final { handler().handle(record); }
  void on_um_migration(const UmMigration& record) final { handler().handle(record); }
  void on_um_remote_map(const UmRemoteMap& record) final { handler().handle(record); }
  void on_um_thrashing(const UmThrashing& record) final { handler().handle(record); }
  void on_um_throttle(const UmThrottle& record) final { handler().handle(record); }
  void on_um_allocation(const UmAllocation& record) final { handler().handle(record); }
  void on_um_free(const UmFree& record) final { handler().handle(record); }
  void on_loss(const Loss& record) final { handler().handle(record); }
  void on_notice(const Notice& record) final { handler().handle(record); }
  void on_launch_call(const LaunchCall& record) final { handler().handle(record); }
  void on_clock_reading(const ClockReading& record) final { handler().handle(record); }
  void on_frame(const Frame& record) final { handler().handle(record); }
  void on_host_sample(const HostSample& record) final { handler().handle(record); }
  void on_allocation(const Allocation& record) final { handler().handle(record); }
  void on_stall(const Stall& record) final { handler().handle(record); }
  void on_burst(const Burst& record) final { handler().handle(record); }
  void on_usage(const Usage& record) final { handler().handle(record); }
  void on_segment(const Segment& record) final { handler().handle(record); }
  void on_timed_launch(const TimedLaunch& record) final { handler().handle(record); }
  void on_collective(const Collective& record) final { handler().handle(record); }
  void on_last_call(const LastCall& record) final { handler().handle(record); }
  void on_thread(const Thread& record) final { handler().handle(record); }
  void on_thread_sample(const ThreadSample& record) final { handler().handle(record); }

 private:
  friend Handler;
  UniformVisitor() = default;
  Handler& handler() { return static_cast<Handler&>(*this); }
};

}  // namespace utilyze::trace

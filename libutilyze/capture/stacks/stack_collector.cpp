#include "capture/stacks/stack_collector.h"

#include <algorithm>
#include <utility>

#include "nvidia/library_search.h"
#include "trace/losses.h"
#include "trace/schema.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// A call that finds nothing to wait for takes a few microseconds, and is not worth a record.
constexpr Time kMinTimedNs = 20'000;
/// One launch in this many is timed. A prime keeps out of step with the program's loops.
constexpr std::uint32_t kLaunchesPerTimed = 127;
constexpr std::chrono::milliseconds kCheckPeriod{250};

}  // namespace

StackCollector::StackCollector(const Shared& shared, WorkStacks& work)
    : RecordSource(shared),
      work_(work),
      finder_(work.frames, settings_.stacks == StackMode::kOn),
      // Also outside the window, as what is allocated then is still there when it opens.
      allocations_([this](Allocation record) {
        record.start = clock_.now();
        if (!window_.is_over(record.start) && !missed_allocations_) {
          queued_.add(record);
        }
      }),
      sampler_(finder_, clock_, window_,
               [this](const HostSample& sample) { queued_.add(sample); }) {}

Status StackCollector::start() {
  finder_.python.find_interpreter();
  started_at_ = clock_.now();
  write_notices();
  if (finder_.python.is_readable() || settings_.stacks == StackMode::kOn) {
    finder_.autograd.find_library();
    watch();
  }
  has_started_ = true;
  return {};
}

void StackCollector::watch() {
  Status status = hooks_.enable(*this, {.transfers = true, .host = true});
  // Exact counters stall every launch, so the gaps are not the application's.
  if (status.ok() && finder_.python.is_readable() && settings_.counters != CounterMode::kExact) {
    status = sampler_.start();
  }
  if (!status.ok()) {
    recorder_.failure(source::kStacks, "Source lines may be missing", status);
  }
  is_on_ = true;
}

// Python or PyTorch can be loaded after another library has started CUDA.
void StackCollector::find_late_libraries() {
  // A burst may be ending on another thread, and the next one looks for Python as it starts.
  const bool wants_python = finder_.python.is_absent() && !settings_.is_on_demand();
  if (!wants_python && !(is_on_ && finder_.autograd.is_absent())) {
    return;
  }
  libraries_.look();
  if (wants_python && libraries_.has(PythonStacks::kLibraryName)) {
    finder_.python.find_interpreter();
    if (finder_.python.is_readable()) {
      missed_allocations_ = missed_allocations_ || !is_on_;
      watch();
      note_late_python();
    }
  }
  if (is_on_ && libraries_.has(Autograd::kLibraryName)) {
    finder_.autograd.find_library();
  }
}

void StackCollector::note_late_python() {
  recorder_.notice({source::kStacks, "late_python",
                    "Python was loaded after CUDA had started, so its first launches may have no "
                    "line, and device memory may not be recorded.",
                    "Load libpython before the first CUDA call, for example with LD_PRELOAD."},
                   true);
}

// Without the earlier allocations, the peak of memory would be wrong.
void StackCollector::context_created(const NewContext& created) {
  if (created.is_adopted) {
    missed_allocations_ = true;
  }
}

void StackCollector::context_ending(const EndingContext& ending) {
  allocations_.end_context(ending.context);
}

LaunchingThread& StackCollector::enter_call() {
  LaunchingThread& thread = finder_.threads.current();
  thread.calls.store(thread.calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  thread.is_in_call.store(true, std::memory_order_relaxed);
  return thread;
}

// A launch outside the window still counts: the nodes that it makes may run backward inside it.
StackId StackCollector::note_work(LaunchingThread& thread, std::uint32_t correlation) {
  const StackId stack = finder_.own_stack(thread);
  work_.add_call(correlation, stack);
  return stack;
}

bool StackCollector::times_calls() const {
  return window_.is_open() && settings_.counters != CounterMode::kExact;
}

void StackCollector::begin_timing(LaunchingThread& thread, StackId stack, bool waits) {
  if (times_calls()) {
    thread.timed = {clock_.now(), stack, waits};
  }
}

void StackCollector::launch_starting(const nvidia::Launch& launch) {
  LaunchingThread& thread = enter_call();
  const bool is_graph = launch.kind == nvidia::Launch::Kind::kGraph;
  const bool is_timed = !is_graph && ++thread.launches % kLaunchesPerTimed == 0 && times_calls();
  const Time start = is_timed ? clock_.now() : 0;
  const StackId stack = note_work(thread, launch.correlation);
  thread.timed_launch = {start, 0, is_timed ? std::max(clock_.now(), start) - start : 0};
  // A graph's nodes have the lines that captured them, but the gap before it is the launch's.
  if (is_graph) {
    begin_timing(thread, stack, false);
  }
}

void StackCollector::launch_returned(bool succeeded) {
  TimedLaunch timed = std::exchange(finder_.threads.current().timed_launch, {});
  if (succeeded && timed.start >= started_at_) {
    timed.end = clock_.now();
    queued_.add(timed);
  }
  call_returned();
}

// A copy from or to pageable memory waits for the work before it, even if it is called async.
void StackCollector::transfer_starting(std::uint32_t correlation) {
  LaunchingThread& thread = enter_call();
  begin_timing(thread, note_work(thread, correlation), true);
}

void StackCollector::host_call_starting(bool waits) { begin_timing(enter_call(), 0, waits); }

void StackCollector::call_returned() {
  LaunchingThread& thread = finder_.threads.current();
  thread.is_in_call.store(false, std::memory_order_relaxed);
  const auto [start, stack, waits] = std::exchange(thread.timed, {});
  // A call of an earlier burst may have returned unseen.
  if (const Time now = start < started_at_ ? 0 : clock_.now(); now > start + kMinTimedNs) {
    queued_.add(HostSample{start, now, as_stack(stack != 0 ? stack : finder_.own_stack(thread)),
                           thread.id, waits});
  }
}

void StackCollector::memory_changed(const nvidia::MemoryCall& call) {
  const bool allocates = call.kind == nvidia::MemoryCall::Kind::kAllocate ||
                         call.kind == nvidia::MemoryCall::Kind::kCreate;
  if (!settings_.is_on_demand()) {
    allocations_.add(call, allocates ? finder_.own_stack(finder_.threads.current()) : 0);
  }
}

void StackCollector::managed_allocation_starting(std::uint32_t correlation) {
  note_work(finder_.threads.current(), correlation);
}

void StackCollector::graph_node_added(std::uint64_t node, std::uint64_t original) {
  if (original != 0) {
    work_.copy_node(node, original);
  } else {
    work_.add_node(node, finder_.own_stack(finder_.threads.current()));
  }
}

void StackCollector::write() {
  const auto [records, overflowed] = queued_.take();
  recorder_.write([this, &records = records](Visitor& out) {
    work_.catch_up(out);
    for (const Record& record : records) {
      std::visit([&](const auto& one) { trace::deliver(out, one); }, record);
    }
  });
  recorder_.lost(loss::kLostStacks, overflowed);
}

void StackCollector::write_notices() {
  if (const std::string problem = finder_.python.problem(); !problem.empty()) {
    recorder_.notice(
        {source::kStacks, "unknown_python", "Python's lines are not recorded: " + problem + "."});
  }
  if (finder_.autograd.is_refused()) {
    recorder_.notice({source::kStacks, "unknown_pytorch",
                      "Backward kernels are charged to the backward() call, and not to their "
                      "forward lines: this PyTorch's autograd is not laid out as expected."},
                     true);
  }
  if (work_.frames.is_full()) {
    recorder_.notice({source::kStacks, "too_many_stacks",
                      "The program has too many different stacks, so later ones have no line."});
  }
}

void StackCollector::tick() {
  if (is_on_) {
    write();
  }
  if (has_started_ && Clock::now() >= next_check_) {
    next_check_ = Clock::now() + kCheckPeriod;
    find_late_libraries();
    write_notices();
  }
}

void StackCollector::rest() {
  stop_watching();
  finish();
  recorder_.write([this](Visitor&) { work_.forget_calls(); });
}

void StackCollector::finish() {
  if (is_on_) {
    sampler_.stop();
    write();
  }
  if (has_started_) {
    write_notices();
    if (finder_.python.is_absent() && !nvidia::loaded_library(PythonStacks::kLibraryName).empty()) {
      note_late_python();
    }
  }
}

}  // namespace utilyze::capture

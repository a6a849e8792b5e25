#include "capture/stacks/stack_finder.h"

namespace utilyze::capture {
namespace {

/// Looking for the caller of backward() takes system calls, so a failure is not repeated at once.
constexpr std::uint64_t kCallsBeforeRetry = 256;

}  // namespace

// The caller waits inside backward(), and cannot have left it without calling the driver again.
StackId StackFinder::backward_call(LaunchingThread& thread) {
  LaunchingThread::BackwardCaller& caller = thread.caller;
  if (caller.thread ? caller.thread->calls == caller.calls && caller.thread->python_state != 0
                    : thread.calls < caller.retry_at) {
    return caller.stack;
  }
  caller = {.thread = nullptr, .retry_at = thread.calls + kCallsBeforeRetry};
  for (const auto& other : threads.all()) {
    const PythonStacks::Sampled sampled =
        other->is_autograd ? PythonStacks::Sampled{} : python.sample(other->python_state);
    if (sampled.runs_autograd) {
      caller = {other, other->calls, sampled.stack};
      break;
    }
  }
  return caller.stack;
}

StackId StackFinder::backward_frame(LaunchingThread& thread) {
  const std::optional<Autograd::Node> running = autograd.current_node();
  if (!running && !thread.is_autograd) {
    return 0;
  }
  const Autograd::Node node = running.value_or(Autograd::Node{});
  const StackId parent = node.forward != 0 ? node.forward : backward_call(thread);
  const std::uint64_t key = mixed(1, reinterpret_cast<std::uintptr_t>(node.type));
  if (const StackId* cached = thread.cache.find(mixed(key, parent))) {
    return *cached;
  }
  const FrameTable::Known* known = frames_.location(key, [&] {
    return std::optional(
        Location{.kind = FrameKind::kBackward,
                 .function = node.type == nullptr ? "" : Autograd::operator_name(*node.type)});
  });
  return thread.cache[mixed(key, parent)] = known == nullptr ? 0 : frames_.push(parent, *known);
}

StackId StackFinder::own_stack(LaunchingThread& thread) {
  const std::uintptr_t state = python.own_state();
  thread.python_state.store(state, std::memory_order_relaxed);
  StackId stack = backward_frame(thread);
  if (state != 0) {
    stack = python.own_stack(state, stack, thread.cache);
  }
  if (stack == 0 && takes_native_) {
    stack = thread.native.own_stack(frames_);
  }
  autograd.note_forward(stack, thread.noted_nodes);
  return stack;
}

}  // namespace utilyze::capture

#include "capture/nccl/standstill.h"

#include <ranges>

#include "capture/nccl/groups.h"
#include "capture/threads/python_stacks.h"
#include "trace/communication.h"

namespace utilyze::capture {

Stack Standstill::main_thread() {
  const auto python = frames_ == nullptr ? std::nullopt : PythonStacks::open_interpreter();
  if (!python || !python->ok()) {
    return {};
  }
  auto threads = (*python)->all_threads();
  threads.resize(1);
  StackId stack = 0;
  for (const inspect::PythonFrame& frame : threads.front() | std::views::reverse) {
    const auto* known =
        frames_->location({FrameKind::kSource, frame.file, frame.line, frame.function});
    stack = known == nullptr ? stack : frames_->push(stack, *known);
  }
  return as_stack(stack);
}

void Standstill::write(Time since, Stack stack) {
  const std::vector<GroupCall> calls = Groups::instance().last_calls();
  written_since_ = since;
  written_at_ = wall_ns();
  recorder_.write([&](Visitor& out) {
    if (stack) {
      frames_->write(out);
    }
    for (std::string name; const GroupCall& call : calls) {
      out.on_last_call({call.named(name), written_at_, since, stack});
    }
  });
  recorder_.flush();
}

void Standstill::take_back() {
  if (written_since_ != 0 && written_since_ != Groups::instance().latest()) {
    written_since_ = 0;
    recorder_.write([](Visitor& out) { out.on_last_call({{}, wall_ns()}); });
    recorder_.flush();
  }
}

// Each look comes after twice as long a wait as the one before.
void Standstill::tick() {
  const Time since = Groups::instance().latest();
  const std::scoped_lock lock(mutex_);
  take_back();
  if (since != 0 &&
      wall_ns() > since + 2 * (written_since_ == 0 ? kStandstillNs : written_at_ - since)) {
    write(since, main_thread());
  }
}

bool Standstill::holds() {
  const Time since = Groups::instance().latest();
  return since != 0 && wall_ns() > since + kStandstillNs;
}

void Standstill::look() {
  const Time since = Groups::instance().latest();
  const std::scoped_lock lock(mutex_);
  take_back();
  if (holds()) {
    write(since, main_thread());
  }
}

void Standstill::finish() {
  const Time since = Groups::instance().latest();
  const std::scoped_lock lock(mutex_);
  if (since != written_since_) {
    write(since, {});
  }
}

}  // namespace utilyze::capture

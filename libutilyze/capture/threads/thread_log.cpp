#include "capture/threads/thread_log.h"

#include <tuple>
#include <utility>

namespace utilyze::capture {
namespace {

/// A reader must hold back all that follows a sample's start until the sample comes.
constexpr Time kMaxSampleNs = 1'000'000'000;
/// A look takes longer than this, and finer times would only fill the trace.
constexpr Time kResolutionNs = 16'384;
constexpr std::size_t kMaxUnwritten = 1U << 16U;

auto findings_of(const ThreadSample& look) {
  return std::tie(look.stack, look.state, look.holds_gil, look.launches, look.cause);
}

}  // namespace

void ThreadLog::name(std::uint64_t thread, std::string name, bool knows_gil, bool is_child) {
  const std::scoped_lock lock(mutex_);
  if (names_.size() < kMaxUnwritten) {
    names_.push_back({{thread, {}, knows_gil, is_child}, std::move(name)});
  }
}

void ThreadLog::close(ThreadSample sample, Time now) {
  sample.end = std::max(now, sample.start);
  if (closed_.size() < kMaxUnwritten) {
    closed_.push_back(sample);
  } else {
    ++dropped_;
  }
}

void ThreadLog::add(ThreadSample look) {
  look.start -= look.start % kResolutionNs;
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = open_.try_emplace(look.thread, look);
  if (is_new) {
    return;
  }
  if (ThreadSample& open = entry->second; !look.launches &&
                                          findings_of(open) == findings_of(look) &&
                                          look.start - open.start < kMaxSampleNs) {
    ++open.looks;
  } else {
    close(std::exchange(open, look), look.start);
  }
}

void ThreadLog::end(std::uint64_t thread, Time now) {
  const std::scoped_lock lock(mutex_);
  if (const auto open = open_.extract(thread)) {
    close(open.mapped(), now);
  }
}

void ThreadLog::end_all(Time now) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [thread, open] : std::exchange(open_, {})) {
    close(open, now);
  }
}

std::uint64_t ThreadLog::write(Visitor& out) {
  std::unique_lock lock(mutex_);
  const std::vector<Name> names = std::exchange(names_, {});
  const std::vector<ThreadSample> closed = std::exchange(closed_, {});
  const std::uint64_t dropped = std::exchange(dropped_, 0);
  lock.unlock();
  for (const Name& name : names) {
    out.on_thread({name.id, name.text, name.knows_gil, name.is_child});
  }
  for (const ThreadSample& sample : closed) {
    out.on_thread_sample(sample);
  }
  return dropped;
}

}  // namespace utilyze::capture

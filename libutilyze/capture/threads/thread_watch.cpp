#include "capture/threads/thread_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

constexpr Time kListPeriodNs = 50'000'000;
/// A thread that is found in the same system call again has rarely been elsewhere meanwhile.
constexpr Time kMaxUnreadNs = 20'000'000;
constexpr std::size_t kMaxWatched = 256;
/// Each takes a descriptor, of which a host may have few to spare.
constexpr std::size_t kMaxProbesInHost = 16;
/// The other half of the table is kept for the stacks that launch work.
constexpr StackId kMaxFramesInHost = 1U << 18U;
constexpr std::size_t kMaxThreadName = 200;

}  // namespace

std::string ThreadWatch::native_name(pid_t pid, std::uint64_t thread) {
  std::array<char, 32> name{};
  const auto file = PrivateDescriptor::open(
      "/proc/" + std::to_string(pid) + "/task/" + std::to_string(thread) + "/comm", O_RDONLY);
  const ssize_t size = file.ok() ? pread(file->descriptor(), name.data(), name.size(), 0) : 0;
  return size > 1 ? valid_utf8(std::string(name.data(), size - 1), kMaxThreadName) : "thread";
}

void ThreadWatch::list_threads(const Reader& reader, Time now, std::uint64_t launcher) {
  listed_at_ = now;
  gil_address_ = reader.gil();
  collecting_flag_ = reader.collecting_flag();
  std::map<std::uint64_t, Watched> before = std::exchange(watched_, {});
  for (const Reader::Thread& thread : reader.threads()) {
    const std::uint32_t id = thread.id == 0 ? 0 : outer_id_(thread.id);
    // A thread that is starting has the id of the one that made it.
    if (id == 0 || watched_.contains(id) || (watched_.size() >= kMaxWatched && id != launcher)) {
      continue;
    }
    auto known = before.extract(id);
    Watched& watched =
        known
            ? watched_.insert(std::move(known)).position->second
            : watched_.try_emplace(id, Watched{thread, Reader::Pages(reader.pid())}).first->second;
    watched.python = thread;
    const bool has_room =
        reader.pid() != getpid() || watched_.size() <= kMaxProbesInHost || id == launcher;
    if (!has_room) {
      watched.probe = {};
    } else if (!watched.probe.is_open()) {
      watched.probe = ThreadProbe(reader.pid(), id);
    }
  }
  for (const auto& [id, ended] : before) {
    log_.end(id, now);
  }
}

// Frames change only under the GIL.
bool ThreadWatch::may_have_moved(const Watched& thread, const Reader::Gil& gil,
                                 const ThreadProbe::Reading& reading, Time now) const {
  if (thread.sampled_at == 0 || gil_address_ == 0 || gil.last_holder == thread.python.state ||
      gil_.last_holder == thread.python.state) {
    return true;
  }
  const bool still_sleeps =
      reading.call != 0 && reading.call == thread.reading.call && !awaits_gil(reading);
  return (gil.switches != gil_.switches && !still_sleeps) || now - thread.sampled_at > kMaxUnreadNs;
}

bool ThreadWatch::read(const Reader& reader, std::uint64_t id, Watched& thread,
                       const Reader::Gil& gil, Time now) {
  const std::optional<ThreadProbe::Reading> reading = thread.probe.read();
  if (!reading) {
    return false;
  }
  const bool moves = may_have_moved(thread, gil, *reading, now);
  // One that has woken up, but has not got the GIL since, only lacks a core to go on waiting.
  const bool still_waits = reading->state == ThreadState::kRunning && awaits_gil(thread.reading) &&
                           gil.switches == gil_.switches && gil.last_holder != thread.python.state;
  thread.reading = still_waits ? thread.reading : *reading;
  if (!moves) {
    return true;
  }
  const auto positions =
      reader.sample(thread.python, thread.pages, reading->state != ThreadState::kBlocked);
  const bool has_room = reader.pid() != getpid() || frames_.newest() < kMaxFramesInHost;
  thread.sampled = positions && has_room ? python_.intern(*positions, 0) : PythonStacks::Sampled{};
  thread.sampled_at = positions ? now : 0;
  if (thread.name.empty() && positions && !positions->empty()) {
    // The outermost frame of a threading.Thread is a method of that object.
    inspect::PythonObjects objects = reader.objects();
    thread.name =
        std::cmp_equal(id, reader.pid())
            ? "MainThread"
            : valid_utf8(objects.text(objects.attribute(positions->back().first_local, "_name")),
                         kMaxThreadName);
    thread.name = thread.name.empty() ? native_name(reader.pid(), id) : thread.name;
    log_.name(id, thread.name, gil_address_ != 0 && thread.probe.sees_calls(), false);
  }
  return true;
}

StackId ThreadWatch::with_frame(StackId stack, const std::string& file, std::string_view function) {
  const FrameTable::Known* frame =
      frames_.location({FrameKind::kLibrary, file, 0, std::string(function)});
  return frame == nullptr ? stack : frames_.push(stack, *frame);
}

void ThreadWatch::note(std::uint64_t id, Watched& thread, const Watched* holder, const Hints& hints,
                       Time now) {
  ThreadSample look{.start = now,
                    .thread = id,
                    .stack = as_stack(thread.sampled.stack),
                    .state = thread.reading.state,
                    .holds_gil = &thread == holder && gil_.is_locked == 1,
                    .launches = id == hints.launcher};
  if (awaits_gil(thread.reading)) {
    look.state = ThreadState::kWaitingForGil;
    look.holds_gil = false;
  }
  const bool waits = look.state == ThreadState::kWaitingForGil && &thread != holder;
  thread.hold_up = 0;
  // Without a probe, nothing tells whom a collection holds up. It is safe to say that it is all.
  if (holder != nullptr && holder->python.state == collector_ &&
      (waits || &thread == holder || !thread.probe.sees_calls())) {
    thread.hold_up = with_frame(holder->sampled.stack, holder->name, kCollectionFrame);
  } else if (holder != nullptr && waits) {
    thread.hold_up = with_frame(holder->sampled.stack, holder->name, kGilFrame);
  }
  loader_stack_ = thread.sampled.awaits_worker && look.state == ThreadState::kBlocked
                      ? thread.sampled.stack
                      : loader_stack_;
  look.cause =
      as_stack(thread.hold_up == 0 && thread.sampled.awaits_worker ? hints.worker : thread.hold_up);
  if (!thread.name.empty()) {
    log_.add(look);
  }
}

void ThreadWatch::look(Time now, const Hints& hints) {
  const Reader* reader = python_.reader();
  if (reader == nullptr) {
    return;
  }
  if (now - listed_at_ >= kListPeriodNs) {
    list_threads(*reader, now, hints.launcher);
  }
  inspect::SafeMemory memory(reader->pid());
  const auto gil = gil_address_ != 0 ? memory.load<Reader::Gil>(gil_address_) : Reader::Gil{};
  // A finaliser may let go of the GIL, and those who take it meanwhile do not collect.
  const bool collects = memory.load<int>(collecting_flag_) == 1;
  if (!collects || collector_ == 0) {
    collector_ = collects ? gil.last_holder : 0;
  }
  const Watched* holder = nullptr;
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    auto& [id, thread] = *entry;
    if (read(*reader, id, thread, gil, now)) {
      holder = thread.python.state == gil.last_holder ? &thread : holder;
      ++entry;
    } else {
      log_.end(id, now);
      entry = watched_.erase(entry);
    }
  }
  gil_ = gil;
  for (auto& [id, thread] : watched_) {
    note(id, thread, holder, hints, now);
  }
}

void ThreadWatch::rest(Time now) {
  for (const auto& [id, thread] : std::exchange(watched_, {})) {
    log_.end(id, now);
  }
  listed_at_ = 0;
  collector_ = 0;
}

StackId ThreadWatch::hold_up_of(std::uint64_t thread) const {
  const auto found = watched_.find(thread);
  return found == watched_.end() ? 0 : found->second.hold_up;
}

}  // namespace utilyze::capture

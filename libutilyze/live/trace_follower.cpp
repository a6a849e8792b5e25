#include "live/trace_follower.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <ranges>

#include "base/channel.h"
#include "base/numbers.h"
#include "base/text.h"
#include "live/memory_limit.h"
#include "live/proc.h"
#include "live/recent_work.h"
#include "live/trace_messages.h"

namespace utilyze::live {
namespace {

constexpr std::size_t kMaxNameBytes = 32U << 10U;
constexpr std::size_t kMaxShortTextBytes = 1U << 10U;
constexpr std::size_t kMaxLossKinds = 16;
/// The monitor may be stopped for any time.
constexpr std::chrono::hours kMonitorPatience{24 * 365};

/// Two texts that differ still do afterwards.
void cut_to(std::size_t most, std::string& text) {
  if (text.size() > most) {
    text = fmt::format("{}…{:x}", valid_utf8(text, most), std::hash<std::string>()(text));
  }
}

bool is_measured(const RecentKernel& kernel) {
  const std::optional<Value> sm = kernel.counters[metric::kSmActive];
  return sm && sm->source != Source::kBound;
}

class Follower {
 public:
  explicit Follower(std::uint32_t pid) : trace_(pid) {}

  TraceAnswer answer(const TraceQuestion& question) {
    TraceAnswer answer{.asked_at = question.now};
    if (const Status found = trace_.refresh(question.now); !found.ok()) {
      answer.problem = found.message();
      return answer;
    }
    answer.path = trace_.path();
    for (const GpuQuestion& gpu : question.gpus) {
      GpuAnswer& about = answer.gpus.emplace_back(GpuAnswer{.uuid = gpu.uuids.front()});
      add_counters(question, about);
      if (gpu.wants_work) {
        add_work(question, gpu, about);
      }
    }
    for (const std::string& kind : trace_.work_losses()) {
      if (answer.work_losses.size() < kMaxLossKinds) {
        cut_to(kMaxShortTextBytes, answer.work_losses.emplace_back(kind));
      }
    }
    return answer;
  }

 private:
  void add_counters(const TraceQuestion& question, GpuAnswer& about) {
    if (const std::optional<Device> device = trace_.device(about.uuid)) {
      const Result<Readings> counters = recent_counters(
          trace_, device->id, std::min(question.interval, kMaxWindow), question.now);
      about.counters = counters.ok() ? std::optional(*counters) : std::nullopt;
      about.no_counters = counters.status().message();
    }
  }

  // A recording on a MIG instance knows the instance's UUID, and not the GPU's.
  void add_work(const TraceQuestion& question, const GpuQuestion& gpu, GpuAnswer& about) {
    for (const std::string& uuid : gpu.uuids) {
      if (const std::optional<Device> device = trace_.device(uuid)) {
        RecentWork& work = work_[uuid];
        work.update(trace_, *device,
                    {question.now, question.interval, gpu.shared_until, question.kernels != 0});
        about.window = work.window();
        about.loops = work.loops();
        about.lacks_names = work.lacks_names();
        about.has_measured_kernels = std::ranges::any_of(work.kernels(), is_measured);
        const std::size_t most = std::max<std::size_t>(question.kernels, 1);
        for (const RecentKernel& kernel : work.kernels() | std::views::take(most)) {
          RecentKernel& sent = about.kernels.emplace_back(kernel);
          cut_to(kMaxNameBytes, sent.name);
          cut_to(kMaxShortTextBytes, sent.short_name);
        }
        return;
      }
    }
  }

  TraceTail trace_;
  std::map<std::string, RecentWork> work_;  // By the device's UUID.
};

/// The driver's descriptors would keep the monitor's sampler taken.
void close_inherited_files() {
  for (const std::string& name : names_in("/proc/self/fd")) {
    if (const int descriptor = parse_whole<int>(name).value_or(0); descriptor > STDERR_FILENO) {
      close(descriptor);
    }
  }
}

void renew_cpu_limit() {
  const itimerval limit{.it_interval = {}, .it_value = {kFollowerCpuSeconds, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

Result<Channel> first_connection() {
  const Listener listener(STDIN_FILENO);
  while (true) {
    Result<std::optional<Channel>> accepted = listener.accept(kStepTimeout);
    UTILYZE_TRY(accepted.status());
    if (std::optional<Channel>& channel = *accepted) {
      return std::move(*channel);
    }
  }
}

}  // namespace

int follow_trace(std::uint32_t pid) {
  prctl(PR_SET_NAME, "utilyze-follow");
  close_inherited_files();
  limit_memory(std::uint64_t{kFollowerMemoryMib} << 20U);
  std::set_new_handler([] { _exit(kFollowerOutOfMemory); });
  Result<Channel> monitor = first_connection();
  Follower follower(pid);
  for (Status status = monitor.status(); status.ok();) {
    const Result<Message> asked = monitor->receive(kMonitorPatience);
    status = asked.status();
    if (asked.ok() && !asked->empty()) {
      renew_cpu_limit();
      const Time cpu_before = cpu_time();
      TraceAnswer answer = follower.answer(decode_question(asked->front()));
      answer.cpu_ns = cpu_time() - cpu_before;
      status = monitor->send({encode(std::move(answer))}, kMonitorPatience);
    }
  }
  return monitor.ok() ? 0 : 1;
}

}  // namespace utilyze::live

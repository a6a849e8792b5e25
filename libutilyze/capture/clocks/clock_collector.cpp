#include "capture/clocks/clock_collector.h"

#include <pthread.h>

#include <thread>
#include <utility>

#include "base/pinned.h"
#include "nvidia/device.h"
#include "nvidia/nvml/clock_reader.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

// Readings are frequent at first, for the sake of short programs. They then slow down, because
// asking NVML ten times a second slows launches by over 1%.
constexpr std::chrono::milliseconds kFirstPeriod{100};
constexpr std::chrono::milliseconds kLaterPeriod{500};
constexpr std::uint64_t kFirstRounds = 10;
constexpr Time kUsagePeriodNs = 950'000'000;

/// A child forked while we are inside NVML would inherit its locks taken, and PyTorch's loader
/// processes do call it. So a fork waits for us to come out, though not for ever.
class NvmlCallGuard : Pinned {
 public:
  NvmlCallGuard() {
    in_use = true;
    while (forks > 0) {
      in_use = false;
      std::this_thread::sleep_for(kPoll);
      in_use = true;
    }
  }
  ~NvmlCallGuard() { in_use = false; }

  /// Call this on the thread that will use NVML, before its first call.
  static void guard_forks() {
    is_nvml_thread = true;
    pthread_atfork(before_fork, [] { --forks; }, [] { in_use = false; });
  }

 private:
  static void before_fork() {
    ++forks;
    // NVML itself may fork, to run nvidia-modprobe.
    poll_until([] { return !in_use || is_nvml_thread; }, kStepTimeout, kPoll);
  }

  static constexpr std::chrono::microseconds kPoll{200};
  static inline std::atomic<bool> in_use = false;
  static inline std::atomic<int> forks = 0;
  static inline thread_local bool is_nvml_thread = false;
};

}  // namespace

void ClockCollector::context_created(const NewContext& created) {
  if (!created.is_first_on_device) {
    return;
  }
  const DeviceId device = created.device;
  std::string uuid = nvidia::uuid_of(api_, device);
  const std::scoped_lock lock(mutex_);
  added_[device] = std::move(uuid);
  if (!std::exchange(started_, true)) {
    const Status started =
        worker_.start("utilyze-clocks", [this](const Signal& stop) { run(stop); });
    if (!started.ok()) {
      give_up(device, started);
    }
  }
}

void ClockCollector::give_up(DeviceId device, const Status& cause) {
  recorder_.notice({source::kClocks, "unavailable",
                    "Clocks and power are not recorded: " + cause.message() + ".", "", device},
                   true);
}

Result<nvidia::ClockReader> ClockCollector::open(DeviceId device, const std::string& uuid) {
  const NvmlCallGuard guard;
  Result<nvidia::ClockReader> reader = nvidia::ClockReader::open(uuid);
  if (!reader.ok()) {
    give_up(device, reader.status());
  } else if (reader->is_mig_instance()) {
    recorder_.notice({source::kClocks, "mig_power",
                      "Power and energy are unknown: the driver measures them only for the whole "
                      "GPU, and this is a MIG instance.",
                      "", device},
                     true);
  }
  return reader;
}

void ClockCollector::read_usage(DeviceId device, const nvidia::ClockReader& reader, Time since) {
  const NvmlCallGuard guard;
  const std::vector<MetricValue> metrics = reader.read_usage();
  const Usage record{device, since, clock_.now(), metrics};
  usage.add(record);
  if (settings_.has_bursts() && since != 0 && !metrics.empty()) {
    recorder_.write([&](Visitor& out) { out.on_usage(record); });
  }
}

void ClockCollector::run(const Signal& stop) {
  NvmlCallGuard::guard_forks();
  std::map<DeviceId, nvidia::ClockReader> readers;
  std::uint64_t rounds = 0;
  Time usage_since = 0;
  for (bool last = false; !last;
       last = stop.wait(++rounds < kFirstRounds ? kFirstPeriod : kLaterPeriod)) {
    std::unique_lock lock(mutex_);
    const auto added = std::exchange(added_, {});
    lock.unlock();
    for (const auto& [device, uuid] : added) {
      if (const Result<nvidia::ClockReader> reader = open(device, uuid); reader.ok()) {
        readers.emplace(device, *reader);
      }
    }
    for (const auto& [device, reader] : readers) {
      if (window_.is_open()) {
        const NvmlCallGuard guard;
        ClockReading reading = reader.read();
        reading.device = device;
        reading.start = clock_.now();
        recorder_.write([&](Visitor& out) { out.on_clock_reading(reading); });
      }
    }
    if (!settings_.is_on_demand() || !window_.is_watching()) {
      usage_since = 0;
    } else if (const Time now = clock_.now(); now - usage_since >= kUsagePeriodNs) {
      for (const auto& [device, reader] : readers) {
        read_usage(device, reader, usage_since);
      }
      usage_since = now;
    }
  }
}

}  // namespace utilyze::capture

#include "capture/exact_collector.h"

#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

/// What a thread holds between the start of a launch and its return.
struct LaunchInFlight {
  int depth = 0;  ///< Above 1 inside the launches that CUPTI makes for a range.
  MeasuredDevice* measuring = nullptr;
  MeasuredDevice* sharing = nullptr;
};

thread_local LaunchInFlight t_launch;

/// A thread that holds a gate may be waiting for work that another has yet to launch, so nobody
/// waits for one without limit.
auto gate_deadline() { return std::chrono::system_clock::now() + kPatience; }

}  // namespace

ExactCollector::ExactCollector(const nvidia::Api& api, const Settings& settings, Recorder& recorder,
                               const Window& window, MeasurementJoin& join)
    : api_(api),
      settings_(settings),
      recorder_(recorder),
      window_(window),
      join_(join),
      selector_(settings.kernels, settings.launches) {}

MeasuredDevice& ExactCollector::gpu(DeviceId device) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<MeasuredDevice>& entry = gpus_[device];
  if (!entry) {
    entry = std::make_unique<MeasuredDevice>(api_, device, settings_.metrics, recorder_, join_);
  }
  return *entry;
}

std::vector<MeasuredDevice*> ExactCollector::gpus() {
  const std::scoped_lock lock(mutex_);
  std::vector<MeasuredDevice*> all;
  all.reserve(gpus_.size());
  for (const auto& [id, device] : gpus_) {
    all.push_back(device.get());
  }
  return all;
}

void ExactCollector::skipped(std::string_view code, std::string_view message,
                             std::string_view fix) {
  recorder_.notice({source::kCounters, code, message, fix});
}

bool ExactCollector::wants(const nvidia::Launch& launch, DeviceId device) {
  constexpr std::string_view kUseSampled = "UTILYZE_COUNTERS=sampled covers them.";
  if (finished_ || !window_.is_open()) {
    return false;
  }
  if (launch.kind == nvidia::Launch::Kind::kGraph) {
    skipped("skipped_graph", "Kernels in CUDA graphs are traced but not measured exactly.",
            kUseSampled);
    return false;
  }
  std::unique_lock lock(mutex_);
  const Verdict verdict = launch.kind == nvidia::Launch::Kind::kMultiDevice
                              ? Verdict::kCommunication
                              : selector_.judge(launch.shape, device);
  lock.unlock();
  if (verdict == Verdict::kCommunication) {
    skipped("skipped_communication",
            "NCCL, NVSHMEM and multi-device kernels are traced but not measured exactly: they wait "
            "for other GPUs.",
            kUseSampled);
  } else if (verdict == Verdict::kMeasure && stream_captures_ > 0) {
    skipped(
        "skipped_capture",
        "Launches during a stream capture are not measured exactly: that would break the capture.");
    return false;
  }
  return verdict == Verdict::kMeasure;
}

void ExactCollector::launch_starting(const nvidia::Launch& launch) {
  // A launch without a context is about to fail.
  if (++t_launch.depth > 1 || launch.context == nullptr) {
    return;
  }
  DeviceId device = 0;
  if (const Status found = api_.cuptiGetDeviceId(launch.context, &device); !found.ok()) {
    recorder_.failure(source::kCounters, "Some launches are not measured", found);
    return;
  }
  MeasuredDevice& target = gpu(device);
  if (target.failed()) {
    return;
  }
  if (wants(launch, device)) {
    // Asked again under the gate: meanwhile a capture may have begun, or the allowance run out.
    std::unique_lock alone(target.gate, gate_deadline());
    if (alone && wants(launch, device) && target.begin(launch.context, launch.correlation)) {
      t_launch.measuring = &target;
      alone.release();
      const std::scoped_lock lock(mutex_);
      selector_.measured(launch.shape, device);
      return;
    }
  }
  if (target.gate.try_lock_shared_until(gate_deadline())) {
    t_launch.sharing = &target;
  } else {
    target.disturb();
  }
}

void ExactCollector::launch_returned(bool succeeded) {
  if (t_launch.depth != 1) {
    t_launch.depth = std::max(t_launch.depth - 1, 0);
    return;
  }
  if (MeasuredDevice* shared = std::exchange(t_launch.sharing, nullptr)) {
    shared->gate.unlock_shared();
  }
  if (MeasuredDevice* measured = std::exchange(t_launch.measuring, nullptr)) {
    const std::unique_lock alone(measured->gate, std::adopt_lock);
    measured->end(succeeded);
  }
  t_launch.depth = 0;
}

void ExactCollector::stream_capture_changed(bool began) {
  if (began) {
    // Collecting synchronises, which is not allowed until the capture ends.
    if (stream_captures_++ == 0) {
      release(nullptr);
    }
  } else if (stream_captures_-- <= 0) {
    ++stream_captures_;
  }
}

void ExactCollector::release(CUcontext context) {
  if (t_launch.depth > 0) {
    return;
  }
  t_launch.depth = 1;
  for (MeasuredDevice* device : gpus()) {
    if (const std::unique_lock alone(device->gate, gate_deadline()); alone) {
      device->release(context);
    }
  }
  t_launch.depth = 0;
}

void ExactCollector::finish() {
  finished_ = true;
  release(nullptr);
  const std::scoped_lock lock(mutex_);
  if (selector_.pattern_unused()) {
    skipped("no_match", "UTILYZE_KERNELS='" + settings_.kernels + "' matched no kernel.");
  }
}

}  // namespace utilyze::capture

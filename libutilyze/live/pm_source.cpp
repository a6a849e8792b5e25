#include "live/pm_source.h"

#include <algorithm>
#include <mutex>

#include "base/error_codes.h"
#include "base/worker.h"
#include "live/proc.h"
#include "live/yielding_sampler.h"

namespace utilyze::live {
namespace {

using namespace std::chrono_literals;

/// The time between steps, which is also how long a recording may have to wait for the counters.
constexpr auto kStep = 100ms;
/// Long enough for CUPTI to finish starting: exiting under it would crash.
constexpr auto kStopTimeout = 15s;

}  // namespace

struct PmSource::State {
  struct Slot {
    nvml::Gpu gpu;
    Status status = sampler_is_starting();
    SampleMeans means{};
    std::optional<Readings> last{};
  };

  void run(const Signal& stop) {
    SamplingLibraries libraries;
    std::map<std::uint32_t, YieldingSampler> samplers;
    const auto make_way = [&samplers] {
      for (auto& [index, sampler] : samplers) {
        sampler.make_way();
      }
    };
    do {
      std::unique_lock lock(mutex);
      for (const auto& [index, slot] : slots) {
        samplers.try_emplace(index, slot.gpu, libraries, make_way);
      }
      const std::map<std::uint32_t, Slot> wanted = slots;
      lock.unlock();
      std::erase_if(samplers, [&](const auto& entry) { return !wanted.contains(entry.first); });
      for (auto& [index, sampler] : samplers) {
        publish(index, sampler.step());
      }
    } while (!stop.wait(kStep));
  }

  void publish(std::uint32_t index, const Result<SampleMeans>& latest) {
    const std::scoped_lock lock(mutex);
    const auto found = slots.find(index);
    if (found == slots.end()) {
      return;
    }
    if (Slot& slot = found->second; !latest.ok()) {
      slot = {slot.gpu, latest.status()};
    } else if (!latest->empty()) {
      slot.status = {};
      slot.means.add(*latest);
    }
  }

  std::mutex mutex;  // Guards the slots. Never held during a call of CUPTI or NVML.
  std::map<std::uint32_t, Slot> slots;
  std::optional<Worker> worker;
};

PmSource::PmSource() : state_(std::make_shared<State>()) {}

PmSource::~PmSource() { release_all(); }

Result<Readings> PmSource::read(const nvml::Gpu& gpu) {
  const std::scoped_lock lock(state_->mutex);
  if (!state_->worker) {
    UTILYZE_TRY(state_->worker.emplace().start(
        kOwnSamplerThread, [state = state_](const Signal& stop) { state->run(stop); }));
  }
  State::Slot& slot = state_->slots.try_emplace(gpu.index, State::Slot{gpu}).first->second;
  UTILYZE_TRY(slot.status);
  if (!slot.means.empty()) {
    slot.last = std::exchange(slot.means, {}).counters();
  }
  return *slot.last;
}

void PmSource::release(const nvml::Gpu& gpu) {
  const std::scoped_lock lock(state_->mutex);
  state_->slots.erase(gpu.index);
}

void PmSource::release_all() {
  if (state_->worker) {
    state_->worker->stop(kStopTimeout);
  }
  state_ = std::make_shared<State>();
}

bool PmSource::starting() const {
  const std::scoped_lock lock(state_->mutex);
  return std::ranges::any_of(
      state_->slots, [](const auto& entry) { return entry.second.status.is(kNotReadyYet); });
}

}  // namespace utilyze::live

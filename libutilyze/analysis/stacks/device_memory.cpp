#include "analysis/stacks/device_memory.h"

#include <algorithm>
#include <array>

#include "analysis/stacks/line_shares.h"

namespace utilyze::analysis {
namespace {

using Holdings = MemoryLevel::Holdings;

constexpr std::size_t kMaxPeaks = 128;
/// The steady steps are cut into so many parts, in each of which the peak must be higher.
constexpr std::size_t kGrowthParts = 5;
constexpr std::uint64_t kMinStepsOfGrowth = 10;
constexpr double kMinGrowthBytes = 32 << 20U;
constexpr double kMinGrowthPct = 2;
/// A pool that adapts to inputs of varying sizes grows ever more slowly.
constexpr double kMinShareOfEvenGrowth = 0.4;

MemoryPeak peak_of(const Stacks& stacks, const Holdings& held) {
  return {held.bytes, held.time, largest_holders(stacks, held.by_stack)};
}

std::optional<MemoryGrowth> growth_of(const Stacks& stacks, const MemoryLevel& level,
                                      const LoopRow& loop, Extent steady) {
  std::array<const Holdings*, kGrowthParts> peaks{};
  for (std::size_t part = 0; part < kGrowthParts; ++part) {
    peaks.at(part) =
        level.peak(steady.start, steady.start + steady.ns() / kGrowthParts * (part + 1));
  }
  if (peaks.front() == nullptr || loop.count < loop.warm_up_count + kMinStepsOfGrowth) {
    return std::nullopt;
  }
  const Holdings& first = *peaks.front();
  const Holdings& last = *peaks.back();
  const auto gain = static_cast<double>(last.bytes - first.bytes);
  const auto rises_too_little = [&](const Holdings* one, const Holdings* next) {
    return static_cast<double>(next->bytes - one->bytes) <
           kMinShareOfEvenGrowth * gain / (kGrowthParts - 1);
  };
  if (gain < kMinGrowthBytes || share(gain, first.bytes) < kMinGrowthPct ||
      std::ranges::adjacent_find(peaks, rises_too_little) != peaks.end()) {
    return std::nullopt;
  }
  const double steps = std::max(std::round(share(last.time - first.time, steady.ns()) / 100 *
                                           static_cast<double>(loop.count - loop.warm_up_count)),
                                1.0);
  StackSums gains;
  for (const auto& [stack, bytes] : last.by_stack) {
    const auto before = first.by_stack.find(stack);
    const std::uint64_t had = before == first.by_stack.end() ? 0 : before->second;
    gains[stack] = whole(static_cast<double>(bytes - std::min(had, bytes)) / steps);
  }
  return MemoryGrowth{whole(gain / steps), first.bytes, level.peak()->bytes, false,
                      largest_holders(stacks, gains)};
}

}  // namespace

void MemoryLevel::change(Time time, StackId stack, std::uint64_t bytes, bool released) {
  std::uint64_t& held = now_.by_stack[stack];
  now_.time = time;
  changed_.push_back(stack);
  if (changed_.size() > 2 * now_.by_stack.size()) {
    std::ranges::sort(changed_);
    changed_.erase(std::ranges::unique(changed_).begin(), changed_.end());
  }
  if (released) {
    const std::uint64_t freed = std::min(bytes, held);
    held -= freed;
    now_.bytes -= std::min(freed, now_.bytes);
    return;
  }
  add_to(held, bytes);
  add_to(now_.bytes, bytes);
  if (allocations_ == kMaxPeaks * allocations_in_each_) {
    for (std::size_t at = 0; at < kMaxPeaks; at += 2) {
      std::swap(peaks_[at / 2], peaks_[peaks_[at].bytes >= peaks_[at + 1].bytes ? at : at + 1]);
    }
    peaks_.resize(kMaxPeaks / 2);
    allocations_in_each_ *= 2;
  }
  if (allocations_++ % allocations_in_each_ == 0) {
    peaks_.push_back(now_);
    changed_.clear();
  } else if (Holdings& peak = peaks_.back(); now_.bytes > peak.bytes) {
    peak.bytes = now_.bytes;
    peak.time = time;
    for (const StackId one : std::exchange(changed_, {})) {
      peak.by_stack[one] = now_.by_stack[one];
    }
  }
}

const Holdings* MemoryLevel::peak(Time from, Time until) const {
  const Holdings* highest = nullptr;
  for (const Holdings& one : peaks_) {
    if (one.time >= from && one.time <= until &&
        (highest == nullptr || one.bytes > highest->bytes)) {
      highest = &one;
    }
  }
  return highest;
}

void DeviceMemory::advance(Time horizon) {
  changes_.take_before(horizon, [this](const Change& change) {
    if (change.failed) {
      failure_ = change;
      tensors_at_failure_ = tensors_.now();
    } else {
      (change.tensor ? tensors_ : allocated_)
          .change(change.start, change.holder, change.bytes, change.released);
    }
  });
}

StackSums DeviceMemory::report(const Stacks& stacks, bool is_pool, const LoopRow* loop,
                               Time steady_from, DeviceRow& row) const {
  const Holdings* allocated = allocated_.peak();
  const Holdings* tensors = tensors_.peak();
  StackSums at_peak;
  is_pool = is_pool || tensors != nullptr;
  if (allocated != nullptr && allocated->bytes > 0) {
    row.memory = is_pool ? MemoryPeak{allocated->bytes, allocated->time, {}, true}
                         : peak_of(stacks, *allocated);
    at_peak = is_pool ? StackSums() : allocated->by_stack;
  }
  if (tensors != nullptr) {
    row.tensors = peak_of(stacks, *tensors);
    at_peak = tensors->by_stack;
  }
  const Time end = row.work_times.recorded.end;
  // A cache of keys and values is meant to grow with each token.
  if (loop != nullptr && loop->kind != LoopKind::kToken && steady_from != 0) {
    row.growth =
        growth_of(stacks, tensors != nullptr ? tensors_ : allocated_, *loop, {steady_from, end});
  }
  if (row.growth) {
    row.growth->is_of_tensors = tensors != nullptr;
    row.growth->holders.resize(is_pool && tensors == nullptr ? 0 : row.growth->holders.size());
  }
  if (failure_) {
    std::vector<LineShare> asked = largest_holders(stacks, {{failure_->holder, failure_->bytes}});
    asked.resize(1);
    const Time queued_ns = loop != nullptr ? 2 * loop->median_ns : row.span_ns / 100;
    row.failure = {asked.front(), end <= failure_->start + queued_ns,
                   tensors_at_failure_.bytes > 0
                       ? std::optional(peak_of(stacks, tensors_at_failure_))
                       : std::nullopt};
  }
  return at_peak;
}

}  // namespace utilyze::analysis

#include "analysis/counters/sample_mixer.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "analysis/common/prefetch.h"
#include "trace/metrics.h"

namespace utilyze::analysis {
namespace {

/// Sorts durations into classes, three for each doubling.
constexpr std::size_t class_of(Time duration) {
  constexpr Time kMinDuration = 4000;  // Below this, durations differ by jitter alone.
  constexpr auto kOneThird = static_cast<Time>(1.2599210498948732 * 0x1p63);
  constexpr auto kTwoThirds = static_cast<Time>(1.5874010519681994 * 0x1p63);
  duration = std::max(duration, kMinDuration);
  const auto zeros = static_cast<unsigned>(std::countl_zero(duration));
  const Time mantissa = duration << zeros;
  return 3 * (63 - zeros) + (mantissa >= kOneThird ? 1 : 0) + (mantissa >= kTwoThirds ? 1 : 0);
}

/// Two kernels of more demand than this cannot both be wholly resident.
constexpr double kCrowding = 0.5;

/// A copy or memset this short, such as the one before a GEMM, crowds nothing out.
constexpr Time kHarmlessTransfer = 20'000;

/// The pace that a smaller kernel loses beside one that fills the device.
constexpr double kHindrance = 0.3;

constexpr double kMaxOfRatedPeak = 1.1;

// What a sample may exceed the recorded work's bounds by: the two clocks differ by microseconds.
constexpr double kSlackPoints = 2;
constexpr double kSlackNs = 20'000;

/// The metrics that geometry bounds, and by which another process's work can therefore be noticed.
constexpr std::array kBoundedMetrics{metric::kSmActive, metric::kWarpsActive};
constexpr MetricMask kBoundedMask =
    mask_of(built_in_number(metric::kSmActive)) | mask_of(built_in_number(metric::kWarpsActive));

}  // namespace

void SampleMixer::add_subject(Subject subject) {
  pools_.add(subject);
  subjects_.push_back(std::move(subject));
}

std::uint32_t SampleMixer::cell_for(std::uint32_t subject, Time duration) {
  const std::size_t index = class_of(duration) - class_of(0);
  auto& classes = subjects_[subject].cells;
  if (index >= classes.size()) {
    classes.resize(index + 1);
  }
  std::optional<std::uint32_t>& number = classes[index];
  if (!number) {
    number = cells_.size();
    cells_.push_back({subject});
    shares_.emplace_back();
  }
  Cell& cell = cells_[*number];
  ++cell.launches;
  cell.total_ns += static_cast<double>(duration);
  return *number;
}

void SampleMixer::prefetch(std::uint32_t subject, Time duration) const {
  const auto& classes = subjects_[subject].cells;
  const std::size_t index = class_of(duration) - class_of(0);
  if (const auto cell = index < classes.size() ? classes[index] : std::nullopt) {
    prefetch_all(cells_[*cell]);
    prefetch_all(shares_[*cell]);
    prefetch_all(subjects_[subject].geometry);
  }
}

void SampleMixer::add_work(Time start, Time end, std::uint32_t subject, const TensorTime& tensor,
                           Time alone_ns) {
  advance(start);
  first_work_ = first_work_.value_or(start);
  last_work_end_ = std::max(last_work_end_, end);
  if (end > start) {
    recent_.push_back({start, end, cell_for(subject, end - start),
                       static_cast<float>(alone_ns) / static_cast<float>(end - start)});
    // A launch that beats the peak by far was given another call's sizes.
    if (const auto ns = static_cast<double>(end - start);
        tensor.least_ns > 0 && tensor.least_ns < kMaxOfRatedPeak * ns) {
      Cell& cell = cells_[recent_.back().cell];
      cell.sized_ns += ns;
      cell.tensor.least_ns += tensor.least_ns;
      cell.tensor.padded_ns += tensor.padded_ns;
    }
  }
}

void SampleMixer::add_sample(SampleValues sample) {
  // A sampler's samples do not overlap, so one that lies mostly within the last is a duplicate.
  if (sample.start + (sample.end - sample.start) / 2 < sampled_until_) {
    return;
  }
  sample.start = std::max(sample.start, sampled_until_);
  advance(sample.start);
  sampled_until_ = sample.end;
  open_ = std::move(sample);
}

void SampleMixer::add_pause(Time start, Time end) {
  advance(start);
  paused_until_ = std::max(paused_until_, end);
}

void SampleMixer::finish() { advance(std::numeric_limits<Time>::max()); }

void SampleMixer::advance(Time now) {
  const bool settles = open_ && open_->end <= now;
  if (settles) {
    settle(*open_);
    open_.reset();
  }
  if (!open_ && (settles || recent_.size() > purge_at_)) {
    std::erase_if(recent_, [now](const Work& work) { return work.end <= now; });
    purge_at_ = 2 * recent_.size() + 64;
  }
}

void SampleMixer::settle(const SampleValues& sample) {
  const Mix mixed = mix(sample);
  // Work that was not recorded may run during a pause.
  const bool paused = sample.start < paused_until_;
  if (first_work_ && !(paused && touched_.empty())) {
    const double foreign = foreign_activity(sample);
    count(sample, mixed, paused ? 0 : foreign);
    if (foreign == 0 && !touched_.empty()) {
      std::ranges::sort(touched_);
      if (equations_.is_short_of_room()) {
        share_unknowns();
      }
      equations_.add(sample, {touched_, shares_, mixed.overlapped_ns}, cells_);
    }
  }
  for (const std::uint32_t cell : touched_) {
    shares_[cell] = {};
  }
  touched_.clear();
}

void SampleMixer::share_unknowns() {
  for (const std::uint32_t cell : touched_) {
    Subject& subject = subjects_[cells_[cell].subject];
    if (!cells_[cell].unknown && (subject.is_pooled || wants_pool(subject))) {
      pools_.share_unknown(cell, cells_, subject);
    }
  }
}

inline CellShare& SampleMixer::share_of(std::uint32_t cell) {
  if (shares_[cell].ns == 0) {
    touched_.push_back(cell);
  }
  return shares_[cell];
}

inline void SampleMixer::give_all(Time from, Time to, const Work& work, Mix& mix) {
  const auto length = static_cast<double>(to - from);
  CellShare& share = share_of(work.cell);
  share.ns += length;
  share.weighted_ns += length;
  if (to - from < work.end - work.start) {
    share.contour.add(work.start, work.end, from, to, 1);
  }
  mix.busy_ns += length;
}

SampleMixer::Mix SampleMixer::mix(const SampleValues& sample) {
  Mix mixed;
  std::vector<Running>& running = running_work_;
  running.clear();
  auto next = recent_.begin();
  for (Time now = sample.start; now < sample.end;) {
    // Most work runs alone.
    for (; running.empty() && next != recent_.end() && next->start < sample.end &&
           (next + 1 == recent_.end() || next[1].start >= next->end);
         ++next) {
      const Time end = std::min(next->end, sample.end);
      if (const Time start = std::max(next->start, now); start < end) {
        give_all(start, end, *next, mixed);
        now = end;
      }
    }
    for (; next != recent_.end() && next->start <= now; ++next) {
      running.push_back({*next});
    }
    std::erase_if(running, [now](const Work& work) { return work.end <= now; });
    Time until = next == recent_.end() ? sample.end : std::min(next->start, sample.end);
    for (const Work& work : running) {
      until = std::min(until, work.end);
    }
    if (!running.empty() && until > now) {
      share_out(now, until, running, mixed);
      for (const Running& work : running) {
        if (until == std::min(work.end, sample.end)) {
          correct_pace(work);
        }
      }
    }
    now = until;
  }
  return mixed;
}

double SampleMixer::demand_of(const Work& work) const {
  const Subject& subject = subjects_[cells_[work.cell].subject];
  return subject.is_kernel || work.end - work.start > kHarmlessTransfer ? subject.geometry.demand
                                                                        : 0;
}

// Kernels that fit side by side add up. Of those that do not, the later gets more than its even
// share, since it could start only once the earlier had no more blocks to place.
void SampleMixer::share_out(Time from, Time to, std::vector<Running>& running, Mix& mix) {
  const auto length = static_cast<double>(to - from);
  double demand = 0;
  int on_sms = 0;
  for (const Work& work : running) {
    const double own = demand_of(work);
    demand += own;
    on_sms += own > 0 ? 1 : 0;
  }
  const double overlapped = on_sms > 1 ? length : 0;
  mix.busy_ns += length;
  mix.overlapped_ns += overlapped;
  double room = 1;
  for (Running& work : std::views::reverse(running)) {
    const double own = demand_of(work);
    const double others = std::min(demand - own, 1.0);
    double pace = 1;
    if (own > kCrowding) {
      pace = (1 / std::max(demand, 1.0) + std::clamp(room / own, 0.0, 1.0)) / 2;
      room -= own;
    } else if (demand > 1) {
      pace -= kHindrance * others;
    }
    CellShare& share = share_of(work.cell);
    share.ns += length;
    share.weighted_ns += pace * length;
    share.contour.add(work.start, work.end, from, to, pace);
    share.overlapped_ns += overlapped;
    share.crowded_ns += overlapped * others;
    work.ns += length;
    work.overlapped_ns += overlapped;
    work.modelled_ns += pace * length;
  }
}

// How much longer a launch takes than equal work says how far the others slowed it, which is
// better than the model. It cannot have lost more than the time in which they ran.
void SampleMixer::correct_pace(const Running& work) {
  if (work.pace > 0 && work.overlapped_ns > 0) {
    shares_[work.cell].weighted_ns +=
        std::max(work.pace * work.ns, work.ns - work.overlapped_ns) - work.modelled_ns;
  }
}

double SampleMixer::foreign_activity(const SampleValues& sample) const {
  const auto length = static_cast<double>(sample.end - sample.start);
  double foreign = 0;
  for (const std::string_view key : kBoundedMetrics) {
    const std::optional<double> value = sample.value_of(built_in_number(key));
    if (!value) {
      continue;
    }
    const bool is_sm = key == metric::kSmActive;
    double most = 0;
    for (const std::uint32_t cell : touched_) {
      const Geometry& geometry = subjects_[cells_[cell].subject].geometry;
      most += shares_[cell].ns * (is_sm ? geometry.sm_pct : geometry.warps_pct).value_or(100);
    }
    const double excess = *value * length - most;
    foreign += excess > kSlackPoints * length + 100 * kSlackNs ? excess : 0;
  }
  return foreign;
}

void SampleMixer::count(const SampleValues& sample, const Mix& mix, double foreign) {
  const auto length = static_cast<double>(sample.end - sample.start);
  // At the edges of the span, all of a sample's activity belongs to the part that lies within it.
  const double most =
      100 * static_cast<double>(
                sample.end - std::max(sample.start, std::min(first_work_.value_or(0), sample.end)));
  const bool selected = std::ranges::all_of(
      touched_, [this](std::uint32_t cell) { return subjects_[cells_[cell].subject].selected; });
  const double busy_ns = selected ? mix.busy_ns : 0;
  running_.metrics.resize(
      std::max<std::size_t>(running_.metrics.size(), std::bit_width(sample.mask)));
  std::size_t position = 0;
  for (MetricMask rest = sample.mask; rest != 0; rest &= rest - 1) {
    const auto metric = static_cast<std::size_t>(std::countr_zero(rest));
    const double integral = std::min(sample.values[position++] * length, most);
    running_.metrics[metric].integral += selected ? integral : 0;
    running_.metrics[metric].busy_ns += busy_ns;
    running_.activity += (mask_of(metric) & kBoundedMask) != 0 ? integral : 0;
  }
  running_.busy_ns += busy_ns;
  running_.foreign_activity += foreign;
  if (last_work_end_ > sample.start) {
    totals_ = running_;
  }
}

}  // namespace utilyze::analysis

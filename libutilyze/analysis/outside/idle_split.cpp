#include "analysis/outside/idle_split.h"

#include <algorithm>
#include <map>

namespace utilyze::analysis {
namespace {

/// A host that waits for the GPU for this share of its time does not launch too slowly.
constexpr double kOftenWaiting = 0.2;
/// Below this share of the time, a place is not worth a pass through all spans.
constexpr double kMinShareToFit = 0.02;
/// A place whose share of a reading varies by less than about this root tells little.
constexpr double kUninformativeVariance = 0.001;

/// Their native code never waits for a GPU.
constexpr auto kHostPackages = std::to_array<std::string_view>(
    {"numpy", "scipy", "pandas", "pyarrow", "sklearn", "PIL", "cv2", "tokenizers", "h5py"});

double ratio(double part, double all) { return all > 0 ? part / all : 0; }

bool waits_for_gpu(const SourceLine& frame) {
  return !package_of(frame.file).empty() &&
         (frame.function.ends_with("synchronize") ||
          frame.function.ends_with("block_until_ready") || frame.function == "ArrayImpl._value");
}

}  // namespace

bool is_launching(StackId stack, const StackTable& table) {
  const StackRole& role = table.role(stack);
  return role.activity == Activity::kOptimiser ||
         (role.activity == Activity::kProgram &&
          (role.in_model || role.in_generated || role.awaits_backward));
}

IdleSplit::Kind IdleSplit::kind_of(const ThreadSpan& span, const Stacks& stacks,
                                   const StackTable& table) {
  if (span.cause != 0 || table.role(span.stack).loads_data) {
    return Kind::kHost;
  }
  if (waits_for_gpu(stacks.frame(span.stack))) {
    return Kind::kWaiting;
  }
  if (is_launching(span.stack, table)) {
    return Kind::kLaunching;
  }
  const SourceLine& frame = stacks.frame(span.stack);
  const bool computes = std::ranges::count(kHostPackages, package_of(frame.file)) != 0;
  return computes || span.holds_gil || span.state == ThreadState::kBlocked ? Kind::kHost
                                                                           : Kind::kNative;
}

IdleSplit::IdleSplit(const GpuTimeline& gpu, std::span<const ThreadSpan> spans,
                     const Stacks& stacks, const StackTable& table, bool is_coarse)
    : gpu_(gpu), spans_(spans), is_coarse_(is_coarse) {
  std::map<std::tuple<std::uint32_t, std::uint32_t, Kind, bool>, std::uint32_t> numbers;
  for (const ThreadSpan& span : spans) {
    const Kind kind = kind_of(span, stacks, table);
    const bool may_wait = kind != Kind::kLaunching && !span.holds_gil && span.cause == 0;
    const Stacks::Node& node = stacks.node(span.blamed());
    const auto [entry, is_new] =
        numbers.try_emplace({node.line, may_wait ? node.place : 0, kind, may_wait}, places_.size());
    if (is_new) {
      places_.push_back({kind, may_wait});
    }
    place_of_.push_back(entry->second);
    const GpuTimeline::Sums sums = gpu.between(span.start, span.end);
    places_[entry->second].sums.add(sums, 1);
    all_.add(sums, 1);
  }
  is_coarse ? fill_likeliest() : pass_on_from_waits();
  for (std::size_t span = 0; span < spans.size(); ++span) {
    const Idle its = of(span);
    before_.push_back({before_.back().all + its.all, before_.back().launching + its.launching});
  }
}

void IdleSplit::pass_on_from_waits() {
  const auto idle_share = [](const GpuTimeline::Sums& sums) {
    return ratio(sums.idle, sums.known);
  };
  GpuTimeline::Sums of_idlest;
  for (const Place& place : places_) {
    of_idlest.add(place.sums, idle_share(place.sums) >= idle_share(all_) ? 1 : 0);
  }
  const auto waits = [&](const Place& place) {
    return place.may_wait && idle_share(place.sums) < idle_share(of_idlest) / 2;
  };
  GpuTimeline::Sums givers;
  GpuTimeline::Sums takers;
  for (const Place& place : places_) {
    (waits(place) ? givers : takers).add(place.sums, 1);
  }
  often_waits_ = givers.known > kOftenWaiting * all_.known;
  const double offered = givers.idle - givers.empty;
  double taken = 0;
  for (Place& place : places_) {
    const GpuTimeline::Sums& sums = place.sums;
    if (!waits(place)) {
      const double its =
          std::min(offered * ratio(sums.idle - sums.empty, takers.idle - takers.empty),
                   sums.known - sums.idle);
      place.of_time = ratio(its, sums.known);
      taken += its;
    }
  }
  for (Place& place : places_) {
    place.of_mixed = waits(place) ? 1 - ratio(taken, offered) : 1;
  }
}

// Readings with more of a line that computes are more idle, and those with more of a line that
// waits for the GPU are less so. Where the readings hardly differ, it is an even chance.
double IdleSplit::chance_of_idle(std::uint32_t place) const {
  const std::vector<GpuReading>& readings = gpu_.readings();
  std::vector<double> shares(readings.size());
  for (std::size_t index = 0; const ThreadSpan& span : spans_) {
    if (place_of_[index++] != place) {
      continue;
    }
    for (auto reading = std::ranges::upper_bound(readings, span.start, {}, &GpuReading::end);
         reading != readings.end() && reading->start < span.end; ++reading) {
      shares[reading - readings.begin()] +=
          share(std::min(span.end, reading->end) - std::max(span.start, reading->start),
                reading->end - reading->start) /
          100;
    }
  }
  const double mean_share = ratio(places_[place].sums.known, all_.known);
  Mean covariance;
  Mean variance;
  for (std::size_t index = 0; const GpuReading& reading : readings) {
    const double more = shares[index++] - mean_share;
    const auto length = static_cast<double>(reading.end - reading.start);
    covariance.add(more * (reading.idle - ratio(all_.idle, all_.known)), length);
    variance.add(more * more, length);
  }
  return std::clamp(0.5 + covariance.value().value_or(0) /
                              (variance.value().value_or(0) + kUninformativeVariance),
                    0.0, 1.0);
}

void IdleSplit::fill_likeliest() {
  std::vector<double> chances;
  for (Place& place : places_) {
    place.of_empty = place.of_mixed = 0;
    const bool is_doubtful =
        place.kind == Kind::kNative && place.sums.known > kMinShareToFit * all_.known;
    chances.push_back(is_doubtful ? chance_of_idle(static_cast<std::uint32_t>(chances.size())) : 1);
  }
  double left = all_.idle;
  // `room(place)` is the share of its time that a place may take in this round.
  const auto fill = [&](Kind kind, const auto& room) {
    double all_room = 0;
    for (std::size_t place = 0; place < places_.size(); ++place) {
      all_room += places_[place].kind == kind ? room(place) * places_[place].sums.known : 0;
    }
    const double part = std::min(ratio(left, all_room), 1.0);
    for (std::size_t place = 0; place < places_.size(); ++place) {
      places_[place].of_time += places_[place].kind == kind ? part * room(place) : 0;
    }
    left -= part * all_room;
  };
  const auto rest = [this](std::size_t place) { return 1 - places_[place].of_time; };
  fill(Kind::kHost, rest);
  fill(Kind::kNative, [&](std::size_t place) { return chances[place]; });
  for (const Kind kind : {Kind::kLaunching, Kind::kNative, Kind::kWaiting}) {
    fill(kind, rest);
  }
}

IdleSplit::Idle IdleSplit::of(std::size_t span, Time until) const {
  const Place& place = places_[place_of_[span]];
  const GpuTimeline::Sums sums = gpu_.between(spans_[span].start, until);
  const double mixed = place.of_mixed * (sums.idle - sums.empty) + place.of_time * sums.known;
  Idle idle{place.of_empty * sums.empty + mixed};
  if (place.kind == Kind::kLaunching) {
    idle.launching = mixed;
  } else if (!is_coarse_ && !often_waits_ && spans_[span].cause == 0) {
    idle.launching = place.of_mixed * sums.choppy;
  }
  return idle;
}

IdleSplit::Idle IdleSplit::until(Time time) const {
  const auto span = std::ranges::upper_bound(spans_, time, {}, &ThreadSpan::end);
  const std::size_t index = span - spans_.begin();
  const Idle part = span != spans_.end() && time > span->start ? of(index, time) : Idle{};
  return {before_[index].all + part.all, before_[index].launching + part.launching};
}

}  // namespace utilyze::analysis

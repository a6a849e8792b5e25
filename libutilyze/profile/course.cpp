#include "profile/course.h"

#include <algorithm>
#include <utility>

#include "trace/vocabulary.h"

namespace utilyze {

std::string Course::step_key(LoopKind kind) { return "step " + std::string(name_of(kind)); }

std::string Course::usage_key(std::string_view metric) { return "usage " + std::string(metric); }

void Course::widen(std::uint32_t wider) {
  if (wider > shift) {
    for (const auto& [bin, means] : std::exchange(bins, {})) {
      add_means(bins[bin >> (wider - shift)], means);
    }
    shift = wider;
  }
}

void Course::coarsen_to(std::uint64_t count) {
  std::uint32_t wider = shift;
  while ((end >> wider) - (start >> wider) >= count) {
    ++wider;
  }
  widen(wider);
}

void Course::cover(Time from, Time to) {
  start = bins.empty() ? from : std::min(start, from);
  end = std::max(end, to);
  coarsen_to(kMaxBins);
}

void Course::add(std::string_view key, Time from, Time to, double value, double weight) {
  if (weight <= 0 || to < from) {
    return;
  }
  cover(from, to);
  for (std::uint64_t bin = from >> shift; bin <= to >> shift; ++bin) {
    const Time within = std::min(to, end_of(bin)) - std::max(from, start_of(bin));
    if (within > 0 || from == to) {
      bins[bin][std::string(key)].add(
          value, from == to ? weight : weight * share(within, to - from) / 100);
    }
  }
}

void Course::add(const Course& more) {
  // It may have been read from a file.
  if (more.bins.empty() || more.end < more.start || more.shift > kMaxShift) {
    return;
  }
  widen(more.shift);
  cover(more.start, more.end);
  for (const auto& [bin, means] : more.bins) {
    if (bin >= more.start >> more.shift && bin <= more.end >> more.shift) {
      add_means(bins[bin >> (shift - more.shift)], means);
    }
  }
}

Time Course::start_of(std::uint64_t bin) const { return std::max(bin << shift, start); }

Time Course::end_of(std::uint64_t bin) const {
  return bin >= end >> shift ? end : (bin + 1) << shift;
}

}  // namespace utilyze

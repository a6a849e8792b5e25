#include "analysis/counters/sample_equations.h"

#include <algorithm>
#include <utility>

namespace utilyze::analysis {
namespace {

/// How kernels that run side by side divide the device is only modelled, so a sample of nothing but
/// such time counts for a hundredth of one in which kernels ran alone.
constexpr double kOverlapDiscount = 100;

constexpr std::size_t kMaxMetricSets = 64;

static_assert(kFirstCellUnknown + kMaxCellsWithContours <= NormalEquations::kDenseUnknowns);

// What a cell must have shown to get a contour.
constexpr double kMinContourSamples = 4;
constexpr std::uint64_t kMinContourLaunches = 8;
constexpr double kMinContourDurationNs = 8000;
/// A launch this long gets a free contour at once: the samples before that would spoil the fit.
constexpr double kContourAtOnceNs = 30'000;
/// When no contour is free, a cell takes one from a cell with this many times less sampled time.
constexpr double kOutweighs = 2;
/// With contours, each set of metrics needs a full matrix.
constexpr std::size_t kMaxSetsWithContours = 4;

void merge_like_terms(std::vector<Term>& terms) {
  std::ranges::sort(terms, {}, &Term::unknown);
  auto last = terms.begin();
  for (const Term& term : std::span(terms).subspan(1)) {
    if (term.unknown == last->unknown) {
      last->coefficient += term.coefficient;
    } else {
      *++last = term;
    }
  }
  terms.erase(last + 1, terms.end());
}

}  // namespace

void SampleEquations::list_terms(double length, const SampleMix& mix,
                                 const std::vector<Cell>& cells) {
  terms_.clear();
  for (const std::uint32_t cell : mix.cells) {
    const ContourWeights::Terms& weights = mix.shares[cell].contour.terms;
    if (const auto& contour = cells[cell].contour;
        weights[0] != 0 && contour && allows_contours(cells.size())) {
      for (std::uint32_t term = 0; term < kContourTerms; ++term) {
        terms_.push_back({*contour * kContourTerms + term, weights[term] / length});
      }
    }
  }
  std::ranges::sort(terms_, {}, &Term::unknown);
  for (const std::uint32_t cell : mix.cells) {
    const Term own = cells[cell].unknown.value_or(Term{cell, 1});
    terms_.push_back(
        {kFirstCellUnknown + own.unknown, own.coefficient * mix.shares[cell].weighted_ns / length});
  }
  if (is_short_of_room_) {
    merge_like_terms(terms_);
  }
}

void SampleEquations::add(const SampleValues& sample, const SampleMix& mix,
                          std::vector<Cell>& cells) {
  const auto length = static_cast<double>(sample.end - sample.start);
  for (const std::uint32_t number : mix.cells) {
    if (const Cell& cell = cells[number];
        !cell.contour && contoured_.size() < kMaxContours && allows_contours(cells.size()) &&
        cell.total_ns >= kContourAtOnceNs * static_cast<double>(cell.launches)) {
      offer_contour(number, cells);
    }
  }
  list_terms(length, mix, cells);
  const double weight = 1 / (1 + kOverlapDiscount * mix.overlapped_ns / length);
  const double tensor = sample.value_of(kTensorNumber).value_or(0) / 100;
  if ((equations_.size() == kMaxMetricSets && !equations_.contains(sample.mask)) ||
      !equations_.try_emplace(sample.mask, sample.values.size())
           .first->second.add(terms_, sample.values, tensor, weight)) {
    overflowed_ = true;
    return;
  }
  is_short_of_room_ |= equations_.at(sample.mask).is_short_of_room();
  ++equated_;
  equated_ns_ += length;
  for (const std::uint32_t number : mix.cells) {
    Cell& cell = cells[number];
    cell.sampled_ns += mix.shares[number].ns;
    cell.pure_ns += mix.shares[number].ns * mix.shares[number].ns / length;
    cell.overlapped_ns += mix.shares[number].overlapped_ns;
    cell.crowded_ns += mix.shares[number].crowded_ns;
    if (!cell.contour &&
        cell.sampled_ns >= std::max(kMinContourSamples * length, min_contour_ns_) &&
        cell.launches >= kMinContourLaunches &&
        cell.total_ns >= kMinContourDurationNs * static_cast<double>(cell.launches) &&
        allows_contours(cells.size())) {
      offer_contour(number, cells);
    }
  }
}

bool SampleEquations::allows_contours(std::size_t cell_count) const {
  return cell_count <= kMaxCellsWithContours && equations_.size() <= kMaxSetsWithContours;
}

void SampleEquations::offer_contour(std::uint32_t cell, std::vector<Cell>& cells) {
  if (contoured_.size() < kMaxContours) {
    cells[cell].contour = contoured_.size();
    contoured_.push_back(cell);
    return;
  }
  const auto weakest = std::ranges::min_element(
      contoured_, {}, [&](std::uint32_t holder) { return cells[holder].sampled_ns; });
  min_contour_ns_ = kOutweighs * cells[*weakest].sampled_ns;
  if (cells[cell].sampled_ns >= min_contour_ns_) {
    const auto contour = static_cast<std::uint32_t>(weakest - contoured_.begin());
    for (auto& [mask, equations] : equations_) {
      equations.forget(std::size_t{contour} * kContourTerms, kContourTerms);
    }
    cells[std::exchange(*weakest, cell)].contour.reset();
    cells[cell].contour = contour;
  }
}

}  // namespace utilyze::analysis

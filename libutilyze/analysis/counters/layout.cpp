#include "analysis/counters/layout.h"

#include <algorithm>
#include <map>

namespace utilyze::analysis {
namespace {

using Eigen::Index;

/// The subjects that will have one chain.
struct Members {
  Subject subject;
  std::vector<std::pair<std::uint32_t, double>> scales{};  ///< Of each, with its number.
};

Subject without_cells(Subject subject) {
  subject.cells = {};
  return subject;
}

std::vector<Members> members_of_chains(const SampleMixer& mixer, Pooling pooling) {
  std::vector<Members> chains;
  std::map<PoolPlace::Key, std::size_t> pools;
  for (std::uint32_t number = 0; number < mixer.subjects().size(); ++number) {
    const Subject& subject = mixer.subjects()[number];
    if (sum_of_cells(subject, mixer.cells()).sampled_ns == 0) {
      continue;
    }
    if (!subject.is_pooled &&
        (pooling == Pooling::kWhereUnavoidable || !mixer.wants_pool(subject))) {
      chains.push_back({without_cells(subject), {{number, 1}}});
      continue;
    }
    const PoolPlace place(subject);
    const auto [pool, is_new] = pools.try_emplace(place.key, chains.size());
    if (is_new) {
      Subject& first = chains.emplace_back(Members{without_cells(subject)}).subject;
      first.geometry = place.geometry;
      first.is_pooled = true;
    }
    Members& members = chains[pool->second];
    Geometry& largest = members.subject.geometry;
    largest.warps_pct = std::max(largest.warps_pct, place.geometry.warps_pct);
    largest.may_use_tensor_cores |= place.geometry.may_use_tensor_cores;
    members.scales.emplace_back(number, place.scale);
  }
  return chains;
}

/// Gives each class of durations that a member has an unknown.
void add_chain(const Members& members, const SampleMixer& mixer, Layout& layout) {
  std::map<std::size_t, std::vector<std::pair<std::uint32_t, double>>> by_class;
  for (const auto& [subject, scale] : members.scales) {
    const auto& cells = mixer.subjects()[subject].cells;
    for (std::size_t duration_class = 0; duration_class < cells.size(); ++duration_class) {
      if (const std::optional<std::uint32_t> cell = cells[duration_class]) {
        by_class[duration_class].emplace_back(*cell, scale);
      }
    }
  }
  const Group unknowns{std::ssize(layout.cells), std::ssize(by_class)};
  for (const auto& [duration_class, cells] : by_class) {
    Cell sum;
    for (const auto& [cell, scale] : cells) {
      sum.add(mixer.cells()[cell], scale);
      layout.unknown_of_cell[cell] = {static_cast<std::uint32_t>(layout.cells.size()), scale};
    }
    layout.cells.push_back(sum);
    layout.chain_numbers.push_back(layout.chains.size());
  }
  layout.chains.push_back({unknowns, members.subject});
}

/// For the chain that was added last.
void add_groups(const Members& members, const SampleMixer& mixer, Layout& layout) {
  const Group unknowns = layout.chains.back().unknowns;
  const std::size_t first_group = layout.groups.size();
  if (!members.subject.is_pooled) {
    layout.readings.push_back({members.scales.front().first, false, {{first_group}}});
    layout.groups.push_back(unknowns);
    return;
  }
  for (Index i = 0; i < unknowns.size; ++i) {
    layout.groups.push_back({unknowns.first + i, 1});
  }
  for (const auto& [number, scale] : members.scales) {
    const Subject& subject = mixer.subjects()[number];
    const double total_ns = sum_of_cells(subject, mixer.cells()).total_ns;
    Layout::Reading& reading = layout.readings.emplace_back(Layout::Reading{number, true});
    for (const std::optional<std::uint32_t>& cell : subject.cells) {
      if (cell) {
        const std::size_t group =
            first_group + layout.unknown_of_cell[*cell].unknown - unknowns.first;
        reading.parts.push_back({group, mixer.cells()[*cell].total_ns / total_ns, scale});
      }
    }
  }
}

}  // namespace

Layout::Layout(const SampleMixer& mixer, Pooling pooling) : unknown_of_cell(mixer.cells().size()) {
  for (const Members& members : members_of_chains(mixer, pooling)) {
    add_chain(members, mixer, *this);
    add_groups(members, mixer, *this);
  }
  weights.resize(std::ssize(cells));
  for (Index i = 0; i < weights.size(); ++i) {
    weights[i] = cells[i].total_ns;
  }
  for (const Group& group : groups) {
    auto part = weights.segment(group.first, group.size);
    part /= part.sum();
  }
}

}  // namespace utilyze::analysis

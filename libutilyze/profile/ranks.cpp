#include "profile/ranks.h"

#include <tuple>

#include "trace/vocabulary.h"

namespace utilyze {
namespace {

void add_row(CollectiveRow& sum, const CollectiveRow& more) {
  std::vector<std::uint32_t> members;
  std::ranges::set_union(sum.members, more.members, std::back_inserter(members));
  sum.members = std::move(members);
  sum.traced_ranks = std::max(sum.traced_ranks, more.traced_ranks);
  add_members(sum, more, &CollectiveRow::count, &CollectiveRow::bytes, &CollectiveRow::total_ns,
              &CollectiveRow::matched_count, &CollectiveRow::matched_bytes,
              &CollectiveRow::transfer_ns, &CollectiveRow::wait_ns);
  add_shares(sum.lines, more.lines);
}

void add_lateness(Lateness& sum, const Lateness& more) {
  add_members(sum, more, &Lateness::ns, &Lateness::saving_ns, &Lateness::compared_ns,
              &Lateness::late_steps, &Lateness::outside_ns, &Lateness::outside_saving_ns,
              &Lateness::outside_compared_ns);
  sum.step_ns.add(more.step_ns);
  add_rows(
      sum.ranks, more.ranks, [](const LateRank& row) { return std::pair(row.rank, row.cause); },
      [](LateRank& row, const LateRank& other) {
        add_members(row, other, &LateRank::ns, &LateRank::cost_ns);
        add_shares(row.lines, other.lines);
      });
  std::ranges::stable_sort(sum.ranks, std::greater(), &LateRank::ns);
}

std::uint64_t less(std::uint64_t ns, std::uint64_t part_ns) { return ns - std::min(part_ns, ns); }

double share_of_steps(const Lateness& lateness, std::uint64_t ns) {
  return std::min(share(ns, less(lateness.compared_ns, lateness.outside_compared_ns)) / 100, 1.0);
}

}  // namespace

std::uint64_t Lateness::in_steps_ns() const { return less(ns, outside_ns); }

std::uint64_t Lateness::in_a_step_ns() const {
  return whole(share_of_steps(*this, in_steps_ns()) * step_ns.value().value_or(0));
}

std::uint64_t Lateness::step_without_ns() const {
  return whole((1 - share_of_steps(*this, less(saving_ns, outside_saving_ns))) *
               step_ns.value().value_or(0));
}

std::uint64_t CollectiveRow::for_a_rank(std::uint64_t CollectiveRow::* sum) const {
  return whole(share(this->*sum, members.size()) / 100);
}

std::optional<std::uint64_t> CollectiveRow::if_matched(std::uint64_t CollectiveRow::* sum) const {
  return matched_count > 0 ? std::optional(for_a_rank(sum)) : std::nullopt;
}

std::uint32_t CollectiveRow::untraced_ranks() const {
  const std::uint32_t size = operation == CollectiveOperation::kSend ? 0 : group_size.value_or(0);
  return size - std::min(traced_ranks, size);
}

std::optional<double> CollectiveRow::bus_gb_per_s() const {
  using enum CollectiveOperation;
  if (!size_bits || group_size.value_or(0) < 2 || transfer_ns == 0 || operation == kUnknown ||
      untraced_ranks() > 0) {
    return std::nullopt;
  }
  const double others = 1 - 1.0 / group_size.value_or(1);
  const bool is_one_way = operation == kBroadcast || operation == kReduce || operation == kSend;
  const double passes = operation == kAllReduce ? 2 : 1;
  return (is_one_way ? 1 : passes * others) * share(matched_bytes, transfer_ns) / 100;
}

std::string_view CollectiveRow::operation_name() const {
  return operation == CollectiveOperation::kSend ? "send_recv" : name_of(operation);
}

void Ranks::add(const Ranks& more) {
  are_gpus = are_gpus || more.are_gpus;
  add_rows(
      collectives, more.collectives,
      [](const CollectiveRow& row) { return std::tie(row.group, row.operation, row.size_bits); },
      add_row);
  std::ranges::stable_sort(collectives, std::greater(), [](const CollectiveRow& row) {
    return row.for_a_rank(&CollectiveRow::total_ns);
  });
  add_lateness(lateness, more.lateness);
  add_rows(stages, more.stages, &Stage::rank, [](Stage& sum, const Stage& stage) {
    add_members(sum, stage, &Stage::span_ns, &Stage::compute_ns, &Stage::host_ns, &Stage::wait_ns);
    add_shares(sum.compute_lines, stage.compute_lines);
    add_shares(sum.host_lines, stage.host_lines);
  });
  hangs = more.hangs.empty() ? hangs : more.hangs;
  may_hide_hang = may_hide_hang || more.may_hide_hang;
}

bool Ranks::are_matched() const {
  const std::uint64_t matched_ns =
      total_of(collectives, [](const CollectiveRow& row) { return row.transfer_ns + row.wait_ns; });
  return matched_ns > total_of(collectives, &CollectiveRow::total_ns) / 2;
}

}  // namespace utilyze

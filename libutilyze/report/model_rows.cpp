// The rows of a report that speak of a model: its operators and its layers.
#include <algorithm>
#include <map>
#include <ranges>

#include "profile/ratings.h"
#include "report/kernel_kind.h"
#include "report/operator_work.h"
#include "report/report.h"

namespace utilyze {
namespace {

constexpr std::size_t kLinesOfAnOperator = 3;
/// Beyond this, a formula does not fit the call, as when an input is sparse or only partly read.
constexpr double kMaxPctOfPeak = 125;
constexpr double kMaxPctWithoutSizes = 2;

/// Unknown unless all the GPUs are of one model.
Peaks peaks_of(const Profile& profile) {
  const bool are_alike = std::ranges::all_of(profile.devices, [&](const DeviceRow& device) {
    return device.name == profile.devices.front().name;
  });
  return are_alike && !profile.devices.empty() ? rated_peaks(profile.devices.front().name)
                                               : Peaks{};
}

std::optional<double> pct_of_peak(std::optional<double> amount, std::uint64_t ns,
                                  std::optional<double> peak) {
  const double pct = share(amount.value_or(0), static_cast<double>(ns) * peak.value_or(0));
  return amount && peak && ns > 0 && pct <= kMaxPctOfPeak ? std::optional(pct) : std::nullopt;
}

std::optional<double> times(std::optional<double> amount, double factor) {
  return amount ? std::optional(*amount * factor) : std::nullopt;
}

/// What a layer launches itself, and then with all within it.
struct LayerSums {
  std::uint64_t self_ns = 0;
  double flops = 0;
  double load = 0;
  std::uint64_t sized_ns = 0;
  std::uint64_t unsized_ns = 0;
  std::uint64_t trials_ns = 0;  ///< Start-up's work without an operator, such as a compiler's.
  std::vector<std::uint32_t> inner{};
};

std::vector<LayerSums> sums_by_layer(const Breakdown& work) {
  const Stacks& stacks = work.contexts.stacks;
  std::vector<OperatorWork> calls;
  std::ranges::transform(work.contexts.operators.all(), std::back_inserter(calls), work_of);
  const std::vector<KernelKind> kinds = kinds_in(work);
  std::vector<LayerSums> sums(stacks.layers.size());
  for (const auto& [kernel, shape, context, measures] : work.entries) {
    LayerSums& sum = sums[stacks.node(work.contexts[context].stack).layer];
    add_to(sum.self_ns, measures.gpu_ns());
    add_to(sum.trials_ns,
           work.contexts[context].call == 0 ? measures.gpu_ns() - measures.steady_gpu_ns() : 0);
    if (const OperatorWork& call = calls[work.contexts[context].call];
        call.is_product && call.flops) {
      sum.flops += *call.flops * static_cast<double>(measures.call_count);
      sum.load += *call.flops * static_cast<double>(measures.call_count) * call.load;
      add_to(sum.sized_ns, measures.gpu_ns());
    } else if (call.is_product || (kernel != Entry::kNone && kinds[kernel].is_product())) {
      add_to(sum.unsized_ns, measures.gpu_ns());
    }
  }
  for (auto layer = static_cast<std::uint32_t>(sums.size() - 1); layer > 0; --layer) {
    LayerSums& outer = sums[stacks.layers[layer].parent];
    outer.flops += sums[layer].flops;
    outer.load += sums[layer].load;
    add_members(outer, sums[layer], &LayerSums::sized_ns, &LayerSums::unsized_ns,
                &LayerSums::trials_ns);
    outer.inner.push_back(layer);
  }
  return sums;
}

}  // namespace

std::vector<OperatorRow> operator_rows(const Profile& profile) {
  const Contexts& contexts = profile.work.contexts;
  absl::flat_hash_map<std::uint32_t, std::map<std::uint32_t, std::uint64_t>> lines;  // By operator.
  for (const Entry& entry : profile.work.entries) {
    const Context& context = contexts[entry.context];
    if (const std::uint32_t line = contexts.stacks.node(context.stack).line;
        line != 0 && context.call != 0) {
      add_to(lines[context.call][line], entry.measures.gpu_ns());
    }
  }
  std::vector<Group> groups = group_by(profile.work, dimension_named("operator"));
  std::ranges::sort(groups, {}, [&](const Group& group) {
    const Operator& call = contexts.operators[group.key.number];
    return std::tuple(~group.measures.gpu_ns(), std::string_view(call.name),
                      std::string_view(call.inputs));
  });
  const Peaks peaks = peaks_of(profile);
  std::vector<OperatorRow> rows;
  rows.reserve(groups.size());
  for (const auto& [key, measures] : groups) {
    const OperatorWork work = work_of(contexts.operators[key.number]);
    const auto calls = static_cast<double>(measures.call_count);
    // A copy to or from the host does not run at the speed of the GPU's memory.
    const std::uint64_t ns =
        measures.kernel_ns > measures.transfer_ns && calls > 0 ? measures.gpu_ns() : 0;
    OperatorRow& row = rows.emplace_back(
        OperatorRow{measures, contexts.operators[key.number], times(work.flops, calls),
                    times(work.bytes, calls),
                    pct_of_peak(times(work.flops, calls * work.load), ns, peaks.flops_per_ns),
                    pct_of_peak(times(work.bytes, calls), ns, peaks.bytes_per_ns),
                    measures.counter_sums.read(profile.metrics)});
    if (const std::optional<Value> dram = row.counters[metric::kDramActive];
        dram && peaks.bytes_per_ns && ns > 0) {
      row.moved_bytes =
          dram->pct / 100 * *peaks.bytes_per_ns * static_cast<double>(measures.recorded_ns);
    }
    for (const auto& [line, its_ns] : lines[key.number]) {
      row.lines.push_back({contexts.stacks.places[line], its_ns});
    }
    keep_largest(row.lines, &LineShare::amount, kLinesOfAnOperator);
  }
  return rows;
}

std::vector<LayerRow> layer_rows(const Profile& profile) {
  const Layers& layers = profile.work.contexts.stacks.layers;
  if (layers.size() == 1) {
    return {};
  }
  std::vector<LayerSums> sums = sums_by_layer(profile.work);
  std::vector<Measures> measures(layers.size());
  for (Group& group : group_by(profile.work, dimension_named("layer"))) {
    measures[group.key.number] = std::move(group.measures);
  }
  const Peaks peaks = peaks_of(profile);
  const bool has_operators = profile.work.contexts.operators.all().size() > 1;
  std::vector<LayerRow> rows;
  for (std::vector<std::pair<std::uint32_t, std::size_t>> todo{{0, 0}}; !todo.empty();) {
    const auto [layer, depth] = todo.back();
    todo.pop_back();
    LayerSums& sum = sums[layer];
    if (const Measures& all = measures[layer]; all.gpu_ns() + all.idle_ns + all.peak_bytes > 0) {
      const bool is_known = has_operators && share(sum.unsized_ns, sum.sized_ns + sum.unsized_ns) <=
                                                 kMaxPctWithoutSizes;
      const std::uint32_t instances = layers.instances(layer);
      rows.push_back({all, layers.path(layer), layers[layer].class_name, depth - 1,
                      instances > 0 ? std::optional(instances) : std::nullopt, sum.self_ns,
                      is_known ? std::optional(sum.flops) : std::nullopt,
                      pct_of_peak(is_known ? std::optional(sum.load) : std::nullopt,
                                  all.gpu_ns() - sum.trials_ns, peaks.flops_per_ns),
                      all.counter_sums.read(profile.metrics)});
    }
    std::ranges::sort(sum.inner, {}, [&](std::uint32_t inner) {
      return std::tuple(measures[inner].gpu_ns(), std::string_view(layers[inner].name),
                        std::string_view(layers[inner].class_name));
    });
    for (const std::uint32_t inner : sum.inner) {
      todo.emplace_back(inner, depth + 1);
    }
  }
  return rows;
}

}  // namespace utilyze

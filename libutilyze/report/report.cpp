#include "report/report.h"

#include <algorithm>
#include <numeric>

#include "report/code_owner.h"
#include "report/conclusions.h"
#include "report/demangle.h"
#include "report/distinct_names.h"
#include "report/kernel_kind.h"
#include "report/kernel_origin.h"

namespace utilyze {
namespace {

constexpr std::size_t kLinesOfAKernel = 5;

LaunchSummary summary_of(const Profile& profile, const Launches& launches,
                         const Measures& measures) {
  const std::uint64_t half_ns = measures.recorded_ns / 2;
  return {launches,
          measures.counter_sums.read(profile.metrics).with_means(launches.means),
          measures.inseparable_ns > half_ns,
          measures.pooled_ns > half_ns,
          measures.main_limit(),
          measures.savings};
}

/// By the number of its record. Some have no entry.
std::vector<Measures> measures_by(const Breakdown& work, std::string_view dimension,
                                  std::size_t records) {
  std::vector<Measures> all(records);
  for (Group& group : group_by(work, dimension_named(dimension))) {
    all[group.key.number] = std::move(group.measures);
  }
  return all;
}

void add_shapes(Report& report) {
  const Breakdown& work = report.work;
  for (const auto& [key, measures] : group_by(work, dimension_named("shape"))) {
    const ShapeRecord& shape = work.shapes[key.number];
    report.kernels[shape.kernel].shapes.push_back({summary_of(report, shape, measures), shape});
  }
  for (KernelRow& kernel : report.kernels) {
    std::ranges::sort(kernel.shapes, {}, [](const ShapeRow& row) {
      return std::pair(~row.charged.total_ns, row.key());
    });
  }
}

void add_launching_lines(Report& report) {
  const Stacks& stacks = report.work.contexts.stacks;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> sums;  // By kernel and line.
  for (const Entry& entry : report.work.entries) {
    if (const std::uint32_t line = stacks.node(report.work.contexts[entry.context].stack).line;
        line != 0 && entry.kernel != Entry::kNone && entry.measures.kernel_ns > 0) {
      add_to(sums[{entry.kernel, line}], entry.measures.kernel_ns);
    }
  }
  for (const auto& [key, ns] : sums) {
    report.kernels[key.first].lines.push_back({stacks.places[key.second], ns});
  }
  for (KernelRow& kernel : report.kernels) {
    keep_largest(kernel.lines, &LineShare::amount, kLinesOfAKernel);
  }
}

/// What PC sampling names and no launch does is a function that kernels call.
void add_stalls(Report& report) {
  StallsByName rest = report.stalls;
  for (KernelRow& kernel : report.kernels) {
    if (const auto found = rest.extract(kernel.mangled_name)) {
      kernel.stalls = found.mapped().ranked();
    }
  }
  for (const auto& [name, counts] : rest) {
    report.device_functions.push_back({demangle(name), counts.ranked()});
  }
  std::ranges::stable_sort(report.device_functions, std::greater(),
                           [](const DeviceFunction& row) { return row.stalls.samples; });
}

// Without stacks, the library still records local memory. Of a program that it so records, only
// PyTorch is known to bring many kernels whose names do not tell.
void mark_own_kernels(Report& report) {
  const bool has_pytorch = std::ranges::any_of(
      report.kernels, [](const KernelRow& row) { return kind_of(row.mangled_name).is_atens; });
  for (KernelRow& kernel : report.kernels) {
    kernel.is_own = is_surely_users(kernel.origin) ||
                    (kernel.origin == KernelOrigin::kUnknown && !has_pytorch &&
                     !kernel.shapes.empty() && kernel.shapes.front().local_bytes);
  }
}

void add_kernels(Report& report) {
  std::vector<KernelRecord>& records = report.work.kernels;
  report.kernels.reserve(records.size());
  std::vector<std::string> names;
  for (const Measures& measures : measures_by(report.work, "kernel", records.size())) {
    const KernelRecord& record = records[names.size()];
    report.kernels.push_back({summary_of(report, record, measures),
                              names.emplace_back(demangle(record.mangled_name)),
                              record.mangled_name,
                              {},
                              {}});
    report.kernels.back().origin = origin_of(record);
    add_to(report.kernel_ns, record.charged.total_ns);
  }
  add_shapes(report);
  add_launching_lines(report);
  mark_own_kernels(report);
  add_stalls(report);

  // Ties go by name, so that the order in which parts were added does not show.
  std::vector<std::uint32_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t number) -> std::string_view {
    return records[number].mangled_name;
  });
  std::ranges::transform(order, names.begin(),
                         [&](std::uint32_t number) { return report.kernels[number].name; });
  for (auto number = order.begin(); const std::string& name : distinct_short_names(names)) {
    report.kernels[*number].short_name = records[*number].short_name = name;
    ++number;
  }
  std::ranges::stable_sort(order, {},
                           [&](std::uint32_t number) { return records[number].first_start; });
  for (std::uint64_t place = 0; const std::uint32_t number : order) {
    report.kernels[number].place = ++place;
  }
  std::ranges::sort(report.kernels, {}, [](const KernelRow& row) {
    return std::pair(~row.charged.total_ns, std::string_view(row.mangled_name));
  });
}

void add_ranges(Report& report) {
  const std::vector<NamedRange>& named = report.work.contexts.ranges.named;
  for (auto range = named.begin();
       const Measures& work : measures_by(report.work, "range", named.size())) {
    if (range->host.count + work.kernel_count + work.transfer_ns > 0) {
      report.ranges.push_back({*range, work.kernel_count, work.recorded_ns, work.transfer_ns,
                               work.counter_sums.read(report.metrics)});
    }
    ++range;
  }
  std::ranges::stable_sort(report.ranges, std::greater(), [](const RangeRow& row) {
    return std::pair(row.host.total_ns, row.kernel_ns + row.transfer_ns);
  });
}

Lines lines_of(const Breakdown& work) {
  const Stacks& stacks = work.contexts.stacks;
  std::vector<std::string> files;
  // For each stack, the innermost package below the user's line that is not PyTorch's own.
  std::vector<std::string_view> packages;
  for (const Stacks::Node& node : stacks.nodes()) {
    const std::string& file = stacks.places[node.place].file;
    std::string_view package = node.is_users ? "" : package_of(file);
    if (node.is_users) {
      files.push_back(file);
    } else if (!packages.empty() &&
               (package.empty() || package == "torch" || package == "triton")) {
      package = packages[node.parent];
    }
    packages.push_back(package);
  }
  std::map<std::string_view, std::uint64_t> sums;
  for (const Entry& entry : work.entries) {
    add_to(sums[packages[work.contexts[entry.context].stack]], entry.measures.gpu_ns());
  }
  Lines lines{.short_files = shortest_distinct_ends(files)};
  for (const auto& [package, ns] : sums) {
    if (!package.empty() && ns > lines.busiest_package_ns) {
      lines.busiest_package = package;
      lines.busiest_package_ns = ns;
    }
  }
  return lines;
}

}  // namespace

std::vector<KernelCause> causes_of(const KernelRow& kernel) {
  constexpr double kMinPct = 5;
  std::vector<KernelCause> causes;
  for (const auto& [part, id] : PotentialSavings::kParts) {
    if (part != &PotentialSavings::unexplained &&
        share(kernel.savings.*part, kernel.charged.total_ns) >= kMinPct) {
      causes.push_back({id, whole(kernel.savings.*part)});
    }
  }
  std::ranges::stable_sort(causes, std::greater(), &KernelCause::saving_ns);
  return causes;
}

std::vector<GroupRow> group_rows(const Profile& profile, const Dimension& dimension) {
  std::vector<GroupRow> rows;
  for (const auto& [key, measures] : group_by(profile.work, dimension)) {
    rows.push_back({measures,
                    {std::string(key.file), key.number, std::string(key.name)},
                    measures.counter_sums.read(profile.metrics)});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const GroupRow& row) { return row.gpu_ns() + row.steady_idle_ns(); });
  return rows;
}

Report tables_of(Profile profile) {
  draw_conclusions(profile);
  Report report;
  static_cast<Profile&>(report) = std::move(profile);
  add_kernels(report);
  add_ranges(report);
  report.operators = operator_rows(report);
  report.layers = layer_rows(report);
  for (const Dimension& dimension : dimensions()) {
    if (dimension.naming != Dimension::Naming::kRecord) {
      report.groups[dimension.name] = group_rows(report, dimension);
    }
  }
  report.lines = lines_of(report.work);
  return report;
}

}  // namespace utilyze

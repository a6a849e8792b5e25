#include "render/report/kernel_detail.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "render/report/columns.h"
#include "render/report/hot_lines.h"
#include "report/roofline.h"
#include "report/short_name.h"
#include "report/units.h"
#include "trace/unit_counters.h"
#include "trace/vocabulary.h"

namespace utilyze::render {
namespace {

constexpr double kMinListedStallPct = 1;
/// Threads per warp is a ratio, so it is given only if the intervals move it by less than this.
constexpr double kMaxThreadsError = 8;

std::string limit_in_words(const KernelRow& kernel) {
  if (!kernel.bottleneck) {
    return "Limit: unknown.";
  }
  const std::string limit = spaced(name_of(*kernel.bottleneck));
  if (const std::optional<NamedValue> behind = counter_behind(kernel.bottleneck, kernel.counters)) {
    return fmt::format("Limit: {}, with {} at {}% of its peak.", limit, behind->metric->in_sentence,
                       marked(behind->value));
  }
  return fmt::format(
      "Limit: {}{}.", limit,
      kernel.bottleneck == Bottleneck::kLatency ? ", as no counted unit is near its peak" : "");
}

std::string causes_in_words(const KernelRow& kernel) {
  std::vector<std::string> causes;
  for (const auto& [id, saving_ns] : causes_of(kernel)) {
    causes.push_back(fmt::format("{} (up to {:.0f}% of its time)", id,
                                 share(saving_ns, kernel.charged.total_ns)));
  }
  constexpr std::array kOrigins{"Nothing shows whose it is, so it is checked as if it were yours.",
                                "It is a library's, so its code is not checked.",
                                "It is your own code.", "It is your own Triton code."};
  return (causes.empty() ? "" : fmt::format("To gain: {}. ", fmt::join(causes, ", "))) +
         kOrigins.at(static_cast<std::size_t>(kernel.origin));
}

std::string threads_in_words(const Counters& counters) {
  const std::optional<double> threads = counters.threads_per_warp();
  if (!threads) {
    return {};
  }
  const Value issue = counters[metric::kIssueActive].value_or(Value{});
  const double error =
      std::hypot(Counters::kWarpSize *
                     counters[metric::kThreadsActive].value_or(Value{}).error.value_or(0),
                 *threads * issue.error.value_or(0)) /
      issue.pct;
  if (error > kMaxThreadsError) {
    return "Threads per warp: unknown, as it issues too little for the samples to tell.";
  }
  return fmt::format("Threads per warp: {:.1f}{} of 32.", *threads,
                     error > 0 ? fmt::format("±{:.1f}", std::ceil(10 * error) / 10) : "");
}

std::string launch_in_words(const Report& report, const KernelRow& kernel) {
  const auto main = std::ranges::max_element(
      kernel.shapes, {}, [](const ShapeRow& shape) { return shape.charged.total_ns; });
  if (main == kernel.shapes.end() || main->grid == Dim3{}) {
    return "Its launch geometry was not recorded.";
  }
  std::vector<std::string> parts{fmt::format(
      "a grid of {} {} of {} threads", text_of(size_cell(main->grid), Kind::kTag),
      report.amd_only ? "workgroups" : "blocks", text_of(size_cell(main->block), Kind::kTag))};
  if (main->registers) {
    parts.push_back(counted(*main->registers, "register") + " a thread");
  }
  if (main->shared_bytes) {
    parts.push_back(bytes(*main->shared_bytes) + " of shared memory");
  }
  if (main->local_bytes > 0U) {
    parts.push_back(bytes(*main->local_bytes) + " of local memory a thread");
  }
  std::string words =
      fmt::format("{}: {}.",
                  kernel.shapes.size() == 1
                      ? "Launch"
                      : fmt::format("Main launch ({:.0f}% of its time)",
                                    share(main->charged.total_ns, kernel.charged.total_ns)),
                  fmt::join(parts, ", "));
  if (const std::optional<Occupancy>& fits = main->occupancy) {
    words += fmt::format(" An SM holds {}, an occupancy of {:.0f}%{}.",
                         counted(fits->blocks_per_sm, "block"), fits->pct,
                         fits->limiter == OccupancyLimiter::kNone
                             ? ""
                             : ", limited by " + spaced(name_of(fits->limiter)));
  }
  return words;
}

Listing list_counters(const Counters& counters) {
  Table table{{{.heading = "Counter"},
               {.heading = "% of peak", .kind = Kind::kCounter},
               {.heading = "Meaning", .kind = Kind::kName}}};
  for (const MetricInfo& info : metric::kNamed) {
    if (const std::optional<Value> value = counters[info.key]) {
      table.rows.push_back({info.label, value, info.description});
    }
  }
  return {table};
}

Listing list_stall_reasons(const Stalls& stalls) {
  if (!stalls.is_measured()) {
    return {{},
            {{fmt::format("Stalls: unknown, as it has {} of the {} PC samples that they take.",
                          stalls.samples, Stalls::kMinSamples)}}};
  }
  Table table{{{.heading = "Stall", .kind = Kind::kName},
               {.heading = "% of samples", .kind = Kind::kCounter},
               {.heading = "Meaning"}}};
  for (const auto& [reason, samples] : stalls.reasons) {
    if (share(samples, stalls.samples) >= kMinListedStallPct) {
      table.rows.push_back(
          {reason, share_of_samples(samples, stalls.samples), meaning_of_stall(reason)});
    }
  }
  return {table,
          {{fmt::format("From {}.{}", counted(stalls.samples, "PC sample"),
                        stalls.lines.empty() ? " Compiling with -lineinfo gives them lines." : ""),
            Tone::kFaint}}};
}

std::string ratio_in_words(double ratio) {
  return ratio >= 9.95 ? fmt::format("{:.0f}", ratio) : fmt::format("{:.2g}", ratio);
}

void add_roofline(const KernelRow& kernel, KernelDetail& detail) {
  const std::optional<Roofline> roofline = roofline_of(kernel.counters);
  if (!roofline) {
    detail.roofline = kernel.counters[metric::kDramActive] && kernel.counters[metric::kIssueActive]
                          ? "No roofline: neither its DRAM traffic nor its arithmetic is surely "
                            "above zero."
                          : "No roofline: it takes measurements of DRAM and of an arithmetic unit.";
    return;
  }
  const std::optional<double> least = roofline->least_intensity();
  const std::optional<double> most = roofline->most_intensity();
  const double intensity = roofline->intensity().value_or(least.value_or(most.value_or(1)));
  const char* mark = least ? "at least " : "at most ";
  const char* side = "near the ridge";
  if (least > 1.0) {
    side = "under the compute roof";
  } else if (most && *most < 1) {
    side = "under the memory roof";
  } else if (!roofline->intensity()) {
    side = "under either roof";
  }
  const NamedValue& compute = roofline->compute;
  detail.roofline = fmt::format(
      "Roofline: {} at {}% of its peak against DRAM at {}%. Its intensity is {}{} times the "
      "ridge's, which puts it {}.",
      compute.metric->in_sentence, marked(compute.value), marked(roofline->dram),
      roofline->intensity() ? "" : mark, ratio_in_words(intensity), side);
  constexpr double kEdge = RooflinePoint::kDoublings;
  const double across = std::clamp(std::log2(intensity), -kEdge, kEdge);
  detail.point = {
      across,
      std::clamp(std::log2(std::max(compute.value.pct, 0.01) / 100), -kEdge, std::min(across, 0.0)),
      compute.metric->label};
}

}  // namespace

KernelDetail detail_of(const Report& report, const KernelRow& kernel) {
  KernelDetail detail{{limit_in_words(kernel), report.amd_only ? "" : causes_in_words(kernel),
                       threads_in_words(kernel.counters), launch_in_words(report, kernel)}};
  std::erase(detail.facts, "");
  if (report.amd_only) {
    return detail;
  }
  detail.listings.push_back(list_counters(kernel.counters));
  if (report.has_stalls) {
    detail.listings.push_back(list_stall_reasons(kernel.stalls));
    detail.listings.push_back(list_source_lines(report, kernel.stalls));
  }
  std::erase_if(detail.listings,
                [](const Listing& one) { return one.table.rows.empty() && one.notes.empty(); });
  add_roofline(kernel, detail);
  return detail;
}

Listing list_device_functions(const Report& report, std::size_t top, Output output) {
  std::vector<DeviceFunction> rows = report.device_functions;
  std::erase_if(rows, [](const DeviceFunction& row) { return !row.stalls.is_measured(); });
  Columns<DeviceFunction> columns{{{.heading = "Device function", .kind = Kind::kName},
                                   [](const DeviceFunction& row) { return short_name(row.name); }},
                                  {{.heading = "Samples", .kind = Kind::kCount},
                                   [](const DeviceFunction& row) { return row.stalls.samples; }}};
  append_columns(columns, stall_columns(report),
                 [](const DeviceFunction& row) { return &row.stalls; });
  return {tabulate(columns, rows, output, top),
          {{"No recorded launch has these names. Their samples are not part of any kernel's.",
            Tone::kFaint}}};
}

std::vector<std::string> draw_roofline(const RooflinePoint& point) {
  constexpr long kRows = RooflinePoint::kDoublings;
  constexpr long kColumnsPerDoubling = 4;
  constexpr long kRidge = kRows * kColumnsPerDoubling;
  std::vector<std::string> lines{fmt::format("{}, % of peak", point.unit)};
  for (long row = 0; row <= kRows; ++row) {
    std::string plot(2 * kRidge + 1, ' ');
    const auto roof = plot.begin() + (kRidge - row * kColumnsPerDoubling);
    std::fill(roof, row == 0 ? plot.end() : roof + kColumnsPerDoubling, '_');
    if (row > 0) {
      roof[kColumnsPerDoubling - 1] = '/';
    }
    if (row == std::lround(-point.use)) {
      plot.begin()[std::max<long>(kRidge + std::lround(point.intensity * kColumnsPerDoubling),
                                  roof - plot.begin())] = '*';
    }
    plot.erase(plot.find_last_not_of(' ') + 1);
    lines.push_back(fmt::format("{:>5.0f} |{}", 100 / std::exp2(row), plot));
  }
  lines.push_back("      +" + std::string(2 * kRidge + 1, '-'));
  lines.emplace_back("      1/64        1/8        ridge          8          64   intensity");
  return lines;
}

}  // namespace utilyze::render

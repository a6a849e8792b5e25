#include "utilyze/top/layout.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "utilyze/top/notes.h"
#include "utilyze/top/tables.h"

namespace utilyze::live {
namespace {

using render::Tone;

/// A fixed width, because the layout would jump if it depended on the figures' widths.
constexpr std::size_t kMinWidthForOneTable = 170;

std::string local_time(Time time) {
  const auto seconds = static_cast<std::time_t>(time / kSecond);
  std::tm parts{};
  return fmt::format("{:%F %T}", *localtime_r(&seconds, &parts));
}

}  // namespace

Layout lay_out(const Snapshot& snapshot, std::size_t width) {
  Layout layout;
  add_paragraph(
      fmt::format("{}  {}  driver {}", snapshot.host, local_time(snapshot.time), snapshot.driver),
      Tone::kPlain, width, layout.gpus);
  if (!snapshot.gpus.empty()) {
    for (const render::Table& table : gpu_tables(snapshot, width >= kMinWidthForOneTable)) {
      add_table(table, {width}, layout.gpus);
      layout.gpus.emplace_back();
    }
    layout.gpus.pop_back();
  }
  for (const render::Table& table : detail_tables(snapshot)) {
    if (!table.rows.empty()) {
      layout.details.emplace_back();
      add_table(table, {width}, layout.details);
    }
  }
  if (std::ranges::any_of(snapshot.gpus, [](const GpuRow& gpu) { return !gpu.kernels.empty(); })) {
    add_paragraph("While the kernel runs:  50±2 sampled   =49.9 exact   ≤50 bound   - unknown",
                  Tone::kFaint, width, layout.details);
  }
  add_notes(snapshot, width, layout.details);
  return layout;
}

}  // namespace utilyze::live

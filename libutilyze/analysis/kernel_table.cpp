#include "analysis/kernel_table.h"

#include <algorithm>

#include "analysis/demangle.h"
#include "analysis/short_name.h"

namespace utilyze::analysis {
namespace {

template <class Row>
void sort_by_total(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.timing.total_ns; });
}

}  // namespace

void KernelTable::Launches::add(const Durations& more, const Evidence& evidence) {
  durations.merge(more);
  counters.add(evidence, static_cast<double>(more.total()));
}

void KernelTable::Launches::summarise(LaunchSummary& out) const {
  out = {durations.timing(), counters.counters(), counters.measured_launches(),
         counters.inseparable()};
}

void KernelTable::add(const Shape& shape, const Durations& durations, const Evidence& evidence) {
  NameEntry& name =
      names_.try_emplace(shape.name, NameEntry{Launches(metric_count_)}).first->second;
  name.launches.add(durations, evidence);
  const ShapeKey key{
      {shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y, shape.block.z},
      shape.shared_bytes};
  ShapeEntry& entry =
      name.shapes.try_emplace(key, ShapeEntry{shape, Launches(metric_count_)}).first->second;
  entry.launches.add(durations, evidence);
  if (entry.shape.registers != shape.registers) {
    entry.shape.registers.reset();  // Builds for different GPUs.
  }
}

std::vector<KernelRow> KernelTable::rows() const {
  std::vector<KernelRow> rows;
  for (const auto& [name, entry] : names_) {
    KernelRow& row = rows.emplace_back();
    entry.launches.summarise(row);
    row.mangled_name = name;
    row.name = demangle(row.mangled_name);
    row.short_name = short_name(row.name);
    for (const auto& [key, shape] : entry.shapes) {
      ShapeRow& part = row.shapes.emplace_back();
      shape.launches.summarise(part);
      part.grid = shape.shape.grid;
      part.block = shape.shape.block;
      part.registers = shape.shape.registers;
      part.shared_bytes = shape.shape.shared_bytes;
    }
    sort_by_total(row.shapes);
  }
  sort_by_total(rows);
  return rows;
}

}  // namespace utilyze::analysis

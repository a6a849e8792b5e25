#include "profile/breakdown.h"

namespace utilyze {

void Launches::add(const Launches& more) {
  if (without_startup || more.without_startup) {
    without_startup = steady_trimmed();
    without_startup->add(more.steady_trimmed());
  }
  add_members(*this, more, &Launches::startup_count, &Launches::startup_ns);
  timing.add(more.timing);
  trimmed.add(more.trimmed);
  charged.add(more.charged);
  charged_trimmed.add(more.charged_trimmed);
  add_to(measured_launches, more.measured_launches);
  add_means(means, more.means);
}

void KernelRecord::add_kernel(const KernelRecord& more) {
  add(more);
  first_start = earliest(first_start, more.first_start);
  origin = std::max(origin, more.origin);
}

std::uint32_t Breakdown::kernel_named(std::string_view mangled_name) {
  const auto [entry, is_new] =
      kernel_numbers_.try_emplace(std::string(mangled_name), kernels.size());
  if (is_new) {
    kernels.emplace_back().mangled_name = mangled_name;
  }
  return entry->second;
}

std::uint32_t Breakdown::shape_of(std::uint32_t kernel, const LaunchShape& shape) {
  const auto [entry, is_new] = shape_numbers_.try_emplace({kernel, shape.key()}, shapes.size());
  ShapeRecord& record =
      is_new ? shapes.emplace_back(ShapeRecord{{}, shape, kernel}) : shapes[entry->second];
  if (record.registers != shape.registers) {
    record.registers.reset();
  }
  record.local_bytes = std::max(record.local_bytes, shape.local_bytes);
  if (record.occupancy != shape.occupancy) {
    record.occupancy.reset();
  }
  return entry->second;
}

Measures& Breakdown::at(std::uint32_t kernel, std::uint32_t shape, ContextId context) {
  const auto [entry, is_new] = entry_numbers_.try_emplace({kernel, shape, context}, entries.size());
  return (is_new ? entries.emplace_back(Entry{kernel, shape, context}) : entries[entry->second])
      .measures;
}

void Breakdown::add(const Breakdown& more) {
  const std::vector<ContextId> own_contexts = contexts.add(more.contexts);
  std::vector<std::uint32_t> own_kernels;
  for (const KernelRecord& kernel : more.kernels) {
    kernels[own_kernels.emplace_back(kernel_named(kernel.mangled_name))].add_kernel(kernel);
  }
  std::vector<std::uint32_t> own_shapes;
  for (const ShapeRecord& shape : more.shapes) {
    shapes[own_shapes.emplace_back(shape_of(own_kernels[shape.kernel], shape))].add(shape);
  }
  for (const auto& [kernel, shape, context, measures] : more.entries) {
    at(kernel == Entry::kNone ? kernel : own_kernels[kernel],
       shape == Entry::kNone ? shape : own_shapes[shape], own_contexts[context])
        .add(measures);
  }
}

}  // namespace utilyze

#include "capture/core/kernel_catalog.h"

#include <utility>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxKernels = 1U << 15U;

}  // namespace

KernelCatalog::Known* KernelCatalog::entry_of(std::string_view kernel) {
  const std::size_t key = std::hash<std::string_view>()(kernel);
  return kernels_.size() < kMaxKernels || kernels_.contains(key) ? &kernels_[key] : nullptr;
}

void KernelCatalog::add_launch(std::string_view kernel, std::string_view binary) {
  const std::scoped_lock lock(mutex_);
  if (Known* known = entry_of(kernel); known != nullptr && known->binary.empty()) {
    known->binary = binary;
    ++news_;
  }
}

std::string_view KernelCatalog::add_record(std::string_view kernel) {
  const std::scoped_lock lock(mutex_);
  Known* known = entry_of(kernel);
  if (known == nullptr) {
    return {};
  }
  news_ += std::exchange(known->is_recorded, true) ? 0 : 1;
  return known->binary;
}

}  // namespace utilyze::capture

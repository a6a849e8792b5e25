#include "import/common/amd.h"

namespace utilyze::import::amd {

std::string gpu_name(std::string_view model) {
  return model.starts_with("AMD") ? std::string(model)
                                  : "AMD " + std::string(model.empty() ? "GPU" : model);
}

std::string_view kernel_name(std::string_view symbol) {
  // The first two are what GCC's and LLVM's demanglers make of the third.
  for (const std::string_view suffix : {" [clone .kd]", " (.kd)", ".kd"}) {
    if (symbol.ends_with(suffix)) {
      return symbol.substr(0, symbol.size() - suffix.size());
    }
  }
  return symbol;
}

Dim3 blocks_in(Dim3 threads, Dim3 block) {
  if (threads == Dim3{} || block == Dim3{}) {
    return {};
  }
  const auto side = [&](std::uint32_t Dim3::* axis) {
    return (threads.*axis - 1) / block.*axis + 1;
  };
  return {side(&Dim3::x), side(&Dim3::y), side(&Dim3::z)};
}

}  // namespace utilyze::import::amd

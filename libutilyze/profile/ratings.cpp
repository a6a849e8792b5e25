#include "profile/ratings.h"

#include <algorithm>
#include <array>

namespace utilyze {
namespace {

/// A data sheet's dense FP16 peak, with what gives it.
struct Rating {
  std::string_view name;  ///< Whole words of the GPU's name.
  double tflops;
  double sms;
  double flops_per_sm_and_cycle;
  double gb_per_s = 0;  ///< 0 if cards of that name differ in it.
};

// The first that fits is taken.
constexpr std::array kRatings{
    Rating{"H100 PCIe", 756.5, 114, 4096, 2000},
    Rating{"H800 PCIe", 756.5, 114, 4096, 2000},
    Rating{"H100 NVL", 835.5, 132, 4096, 3938},
    Rating{"H200 NVL", 835.5, 132, 4096, 4800},
    Rating{"H100", 989.4, 132, 4096, 3350},
    Rating{"H800", 989.4, 132, 4096, 3350},
    Rating{"H200", 989.4, 132, 4096, 4800},
    Rating{"GH200", 989.4, 132, 4096},
    Rating{"H20", 148, 78, 1024},
    Rating{"B200", 2250, 148, 8192},
    Rating{"B300", 2250, 148, 8192},
    Rating{"GB200", 2500, 152, 8192, 8000},
    Rating{"GB300", 2500, 152, 8192, 8000},
    Rating{"A100-SXM4-80GB", 312, 108, 2048, 2039},
    Rating{"A100 80GB", 312, 108, 2048, 1935},
    Rating{"A100-SXM4-40GB", 312, 108, 2048, 1555},
    Rating{"A100-PCIE-40GB", 312, 108, 2048, 1555},
    Rating{"A100", 312, 108, 2048},
    Rating{"A800", 312, 108, 2048},
    Rating{"A30", 165, 56, 2048, 933},
    Rating{"A40", 149.7, 84, 1024, 696},
    Rating{"A10", 125, 72, 1024, 600},
    Rating{"A10G", 70, 80, 512, 600},
    Rating{"L40", 181.05, 142, 512, 864},
    Rating{"L40S", 362, 142, 1024, 864},
    Rating{"L4", 121, 58, 1024, 300},
    Rating{"T4", 65, 40, 1024, 320},
};

/// It would fit the row of the SXM card, whose peak is another.
constexpr std::string_view kUnrated = "H800 NVL";

bool has_words(std::string_view name, std::string_view words) {
  const std::size_t at = name.find(words);
  if (at == std::string_view::npos) {
    return false;
  }
  const std::size_t end = at + words.size();
  return (at == 0 || name[at - 1] == ' ') &&
         (end == name.size() || name[end] == ' ' || name[end] == '-');
}

const Rating* rating_of(std::string_view gpu_name) {
  const auto* found = std::ranges::find_if(kRatings, [&](const Rating& rating) {
    return has_words(gpu_name, rating.name) && !has_words(gpu_name, kUnrated);
  });
  return found == kRatings.end() ? nullptr : found;
}

}  // namespace

std::optional<double> rated_tensor_mhz(std::string_view gpu_name) {
  const Rating* rating = rating_of(gpu_name);
  return rating == nullptr
             ? std::nullopt
             : std::optional(rating->tflops * 1e6 / (rating->sms * rating->flops_per_sm_and_cycle));
}

Peaks rated_peaks(std::string_view gpu_name) {
  const Rating* rating = rating_of(gpu_name);
  if (rating == nullptr) {
    return {};
  }
  return {rating->tflops * 1e3,
          rating->gb_per_s > 0 ? std::optional(rating->gb_per_s) : std::nullopt};
}

}  // namespace utilyze

// One kernel in full, in text and on the page alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "render/report/tables.h"

namespace utilyze::render {

/// A kernel's place on axes that double at each step. The roofs meet at the top, in the middle.
struct RooflinePoint {
  /// Intensity runs from 2^-kDoublings to 2^kDoublings of the ridge's, and use from 2^-kDoublings
  /// of the peak. A point beyond that is moved to the edge.
  static constexpr int kDoublings = 6;

  double intensity = 0;  ///< In doublings from the ridge.
  double use = 0;        ///< In doublings from the peak, so never above 0.
  std::string_view unit{};
};

struct KernelDetail {
  std::vector<std::string> facts{};  ///< Its limit, its threads per warp and its main launch.
  std::vector<Listing> listings{};   ///< Its counters, stalls and source lines.
  std::optional<RooflinePoint> point{};
  std::string roofline{};  ///< What the point means, or why there is none.
};

KernelDetail detail_of(const Report& report, const KernelRow& kernel);

/// Those with enough samples to tell their stalls.
Listing list_device_functions(const Report& report, std::size_t top, Output output);

/// The roofs and the point, in characters.
std::vector<std::string> draw_roofline(const RooflinePoint& point);

}  // namespace utilyze::render

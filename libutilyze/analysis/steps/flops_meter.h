// Adds up the FLOPs of a device's products over time, so that any step's share can be read off.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/time/totals.h"
#include "base/arithmetic.h"

namespace utilyze::analysis {

/// What one site's launches add.
struct SiteFlops {
  bool is_product = false;
  std::optional<double> flops{};  ///< Of its whole call.
  bool begins_call = true;
  std::uint32_t family = 0;  ///< Equal for one operator at one stack, whatever its sizes.
};

/// Feed it the work in order. A call without sizes is taken to run at the rate of its family's.
class FlopsMeter {
 public:
  void add(const SiteFlops& site, double ns) {
    if (!site.is_product) {
      return;
    }
    rates_.resize(std::max<std::size_t>(rates_.size(), site.family + 1));
    Mean& rate = rates_[site.family];
    totals_.products += ns;
    // A call's first launch decides for the later ones, which may have lost its sizes or found
    // them.
    if (site.begins_call || site.family != family_) {
      family_ = site.family;
      is_sized_ = site.flops.has_value();
    }
    if (is_sized_) {
      const double flops = site.begins_call ? site.flops.value_or(0) : 0;
      rate.add({flops, ns});
      totals_.flops += flops;
    } else if (const std::optional<double> usual = rate.value()) {
      totals_.flops += *usual * ns;
      totals_.estimated_flops += *usual * ns;
    } else {
      totals_.unknown_products += ns;
    }
  }

  void read(Totals& totals) const {
    for (const auto part :
         {&Totals::flops, &Totals::estimated_flops, &Totals::products, &Totals::unknown_products}) {
      totals.*part = totals_.*part;
    }
  }

 private:
  Totals totals_;
  std::vector<Mean> rates_;
  std::uint32_t family_ = 0;
  bool is_sized_ = false;
};

}  // namespace utilyze::analysis

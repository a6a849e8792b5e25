// Which part of the traces a report is of.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/wildcard.h"

namespace utilyze {

/// Work counts, whole, if it meets every condition that is set.
struct Selection {
  std::string range{};  ///< A pattern for the NVTX range in which it was launched.
  std::vector<DeviceId> devices{};
  std::vector<std::uint32_t> pids{};
  std::vector<std::uint32_t> ranks{};
  /// Its start, after the first work of all the traces.
  std::optional<std::uint64_t> from_ns{};
  std::optional<std::uint64_t> until_ns{};
  /// Left out: so many of each thread's selected ranges or, with no range, of each kernel's
  /// launches.
  std::uint64_t warm_up_count = 0;
  /// Left out: so long after each trace's own first work.
  std::uint64_t warm_up_ns = 0;
  /// Patterns for further kernels that count as communication. They leave no work out.
  std::string communication{};

  /// Only these steps of each GPU's main loop, numbered from 1. Both ends are included.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> steps{};
  /// Patterns for further files that count as the user's own. They leave no work out either.
  std::string own{};

  [[nodiscard]] bool cuts_by_time() const { return from_ns || until_ns || warm_up_ns > 0; }

  /// Whether a device can have work that does not count.
  [[nodiscard]] bool is_partial() const {
    return cuts_by_time() || steps || !range.empty() || warm_up_count > 0 || !pids.empty() ||
           !ranks.empty();
  }

  [[nodiscard]] bool has_device(DeviceId id) const;
  [[nodiscard]] bool has_process(std::uint32_t pid, std::optional<std::uint32_t> rank) const;

  /// The same for the same selection, in every release: baselines hold it. Empty for everything.
  [[nodiscard]] std::string words() const;
};

}  // namespace utilyze

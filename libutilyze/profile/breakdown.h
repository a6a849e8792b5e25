// A job's Measures by kernel, shape and context. Every table of them is a grouping of its entries.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <utilyze/records.h>

#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "profile/contexts.h"
#include "profile/measures.h"
#include "profile/timing.h"

namespace utilyze {

/// What is known of all the launches of a kernel or a shape, but not of each context's.
struct Launches {
  Timing timing{};
  Trimmed trimmed{};
  /// The same figures without the time that launches waited for their predecessor on the stream.
  /// Shares, findings and the gate go by these.
  Timing charged{};
  Trimmed charged_trimmed{};
  std::uint64_t measured_launches = 0;  ///< By the Range Profiler.
  MeansByKey means{};  ///< Per launch, of the user's metrics that are no percentage of time.
  // Of the charged figures: start-up's part.
  std::uint64_t startup_count = 0;
  std::uint64_t startup_ns = 0;
  std::optional<Trimmed> without_startup{};  ///< Empty if start-up has no part.

  [[nodiscard]] Trimmed steady_trimmed() const { return without_startup.value_or(charged_trimmed); }
  void add(const Launches& more);
};

/// The first three members tell a kernel's shapes apart. GPUs can differ in the others, as each
/// runs its own build of the kernel, and those are then unknown.
struct LaunchShape {
  Dim3 grid{};
  Dim3 block{};
  std::optional<std::uint32_t> shared_bytes{};
  std::optional<std::uint32_t> registers{};
  std::optional<Occupancy> occupancy{};
  std::optional<std::uint32_t> local_bytes{};  ///< The most that any build has.

  [[nodiscard]] auto key() const {
    return std::pair(std::array{grid.x, grid.y, grid.z, block.x, block.y, block.z}, shared_bytes);
  }
  friend bool operator==(const LaunchShape&, const LaunchShape&) = default;
};

struct KernelRecord : Launches {
  std::string mangled_name{};
  Time first_start = 0;
  std::string short_name{};              ///< The report fills it in.
  std::optional<KernelOrigin> origin{};  ///< Empty in a summary that does not have it.

  void add_kernel(const KernelRecord& more);
};

struct ShapeRecord : Launches, LaunchShape {
  std::uint32_t kernel = 0;
};

struct Entry {
  /// Copies and idle time have no kernel, and a summary keeps only the main shapes.
  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

  std::uint32_t kernel = kNone;
  std::uint32_t shape = kNone;
  ContextId context = 0;
  Measures measures{};
};

/// Entries are summed over all GPUs, so that its size does not follow the number of ranks.
class Breakdown {
 public:
  // Each of these three adds what it does not find.
  std::uint32_t kernel_named(std::string_view mangled_name);
  std::uint32_t shape_of(std::uint32_t kernel, const LaunchShape& shape);
  Measures& at(std::uint32_t kernel, std::uint32_t shape, ContextId context);

  void add(const Breakdown& more);
  [[nodiscard]] bool has_kernel(const std::string& mangled_name) const {
    return kernel_numbers_.contains(mangled_name);
  }

  Contexts contexts;
  // An entry's numbers are places in these two.
  std::vector<KernelRecord> kernels;
  std::vector<ShapeRecord> shapes;
  std::deque<Entry> entries;

 private:
  absl::flat_hash_map<std::string, std::uint32_t> kernel_numbers_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::pair<std::array<std::uint32_t, 6>,
                                                         std::optional<std::uint32_t>>>,
                      std::uint32_t>
      shape_numbers_;
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, ContextId>, std::uint32_t>
      entry_numbers_;
};

}  // namespace utilyze

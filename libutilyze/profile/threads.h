// What the host's threads did.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/source_line.h"

namespace utilyze {

/// All threads of one name, in all processes. Its times are sums over them.
struct ThreadRow {
  std::string name{};
  std::uint64_t count = 0;
  std::uint64_t seen_ns = 0;
  std::uint64_t state_known_ns = 0;  ///< Of that; the next is a part of it.
  std::uint64_t running_ns = 0;
  std::uint64_t gil_known_ns = 0;  ///< The same for the next two.
  std::uint64_t gil_ns = 0;
  std::uint64_t gil_wait_ns = 0;
  bool drives_gpu = false;         ///< It launches the work.
  std::uint64_t idle_ns = 0;       ///< How long the GPUs waited for it, after start-up.
  std::vector<LineShare> lines{};  ///< Where it spent the most time.
};

/// Adds to the rows of the same name, and keeps those that matter most, in that order.
inline void add_threads(std::vector<ThreadRow>& sums, const std::vector<ThreadRow>& more) {
  using Row = ThreadRow;
  constexpr std::size_t kMaxRows = 64;
  add_rows(sums, more, &Row::name, [](Row& sum, const Row& row) {
    add_members(sum, row, &Row::seen_ns, &Row::state_known_ns, &Row::running_ns, &Row::gil_known_ns,
                &Row::gil_ns, &Row::gil_wait_ns, &Row::idle_ns);
    sum.count = std::max(sum.count, row.count);
    sum.drives_gpu = sum.drives_gpu || row.drives_gpu;
    add_shares(sum.lines, row.lines);
  });
  keep_largest(
      sums,
      [](const Row& row) {
        return std::tuple(row.drives_gpu, row.idle_ns, row.gil_ns, row.running_ns);
      },
      kMaxRows);
}

}  // namespace utilyze

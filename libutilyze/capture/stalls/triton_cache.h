// Finds the PTX from which Triton made a module. Its cache has a folder for each kernel that it has
// compiled, with NAME.cubin and NAME.ptx in it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/worker.h"

namespace utilyze::capture {

/// Where Triton keeps its cache now. TorchInductor moves it while the program runs.
std::string triton_cache_folder();

class TritonCache {
 public:
  /// The PTX beside a file with the bytes of `cubin`, or "" if `folder` has none. Empty if the
  /// deadline came first, and then a later call goes on from there.
  std::optional<std::string> ptx_of(std::string_view cubin, const std::string& folder,
                                    Clock::time_point deadline);

 private:
  /// Remembers its cubins, and gives those of `bytes` bytes.
  std::vector<std::string> list(const std::filesystem::path& entry, std::size_t bytes);

  std::unordered_set<std::size_t> listed_;             // Hashes of the folders' paths.
  std::multimap<std::uintmax_t, std::string> cubins_;  // By their size.
};

}  // namespace utilyze::capture

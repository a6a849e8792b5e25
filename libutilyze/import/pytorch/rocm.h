// PyTorch on ROCm keeps CUDA's category names, but some fields of its events mean something else.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <string_view>
#include <unordered_set>

#include "import/common/chrome_json.h"

namespace utilyze::import::pytorch {

/// A kernel's event comes after that of its launch, and is read in the light of it.
class Rocm {
 public:
  void see_key(std::string_view path);
  /// For an element of "deviceProperties".
  void see_device(const chrome::Fields& properties);
  /// For an event on the host.
  void see_host_event(const chrome::Fields& event);

  /// Whether the trace is known to be from ROCm.
  [[nodiscard]] bool detected() const { return detected_; }

  /// The field that ties a launch to its work.
  [[nodiscard]] std::string_view correlation_field() const;

  /// `shape` with its plain name, and its grid in blocks.
  [[nodiscard]] Shape corrected(Shape shape, const chrome::Fields& event) const;

 private:
  bool detected_ = false;
  bool has_correlations_ = true;
  std::unordered_set<std::int64_t> launched_in_threads_;  ///< By correlation.
};

}  // namespace utilyze::import::pytorch

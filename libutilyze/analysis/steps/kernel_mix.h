// Which kinds of kernel ran, as sums that can be subtracted to give those of any stretch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "report/kernel_kind.h"

namespace utilyze::analysis {

/// The sums may wrap around, as only their differences are used.
class KernelMix {
 public:
  enum class Part : std::uint8_t {
    kProducts,
    kAttention,
    kNorms,
    kOptimiser,
    kModelEnds,
    kTokenPicks,
    kFills,
    kTuning,
    kDraws,
    // Names do not tell these.
    kBackward,
    kTinyGrids,
    kUploads
  };
  static constexpr std::size_t kParts = 12;

  KernelMix() = default;

  /// That of one launch. `name` numbers the kernel names.
  KernelMix(const KernelKind& kind, std::uint32_t name) : signature_(hashed(name)) {
    const std::array<bool, kParts> parts{kind.multiplies,  kind.attention,    kind.norm,
                                         kind.optimiser,   kind.ends_a_model, kind.picks_a_token,
                                         kind.initialises, kind.tunes,        kind.draws};
    for (std::size_t part = 0; part < kParts; ++part) {
      counts_[part] = parts[part] ? 1 : 0;
    }
  }

  void add(const KernelMix& launch, std::uint32_t size) {
    for (std::size_t part = 0; part < kParts; ++part) {
      counts_[part] += launch.counts_[part];
    }
    signature_ += launch.signature_;
    shapes_ += hashed(size ^ launch.signature_);
  }
  void add(Part part, bool holds) { counts_[static_cast<std::size_t>(part)] += holds ? 1 : 0; }

  [[nodiscard]] KernelMix since(const KernelMix& earlier) const {
    KernelMix difference = *this;
    for (std::size_t part = 0; part < kParts; ++part) {
      difference.counts_[part] -= earlier.counts_[part];
    }
    difference.signature_ -= earlier.signature_;
    difference.shapes_ -= earlier.shapes_;
    return difference;
  }

  [[nodiscard]] std::uint32_t operator[](Part part) const {
    return counts_[static_cast<std::size_t>(part)];
  }

  /// Equal for two stretches that launch each kernel equally often.
  [[nodiscard]] std::uint32_t signature() const { return signature_; }
  /// The same for each shape.
  [[nodiscard]] std::uint32_t shapes() const { return shapes_; }

 private:
  static std::uint32_t hashed(std::uint32_t number) {
    const std::uint64_t spread = (number + 1ULL) * 0x9e3779b97f4a7c15U;
    return static_cast<std::uint32_t>((spread ^ spread >> 29U) * 0xbf58476d1ce4e5b9U >> 32U);
  }

  std::array<std::uint32_t, kParts> counts_{};
  std::uint32_t signature_ = 0;
  std::uint32_t shapes_ = 0;
};

}  // namespace utilyze::analysis

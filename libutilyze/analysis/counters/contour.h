// A kernel is not equally busy throughout: caches fill at its start, and blocks run out at its end.
// A sample that ends within a launch sees that, and would blame the kernel's neighbours for it. So
// the cells that take the most time get a contour: more unknowns, for a tail, a slope and a
// head, and three for a drop midway, as at a last wave. Each adds up to 0 over a launch, so the
// cell's own unknown stays its mean.
#pragma once

#include <utilyze/records.h>

#include <array>
#include <cstdint>

namespace utilyze::analysis {

inline constexpr std::uint32_t kContourTerms = 6;
inline constexpr std::uint32_t kMaxContours = 48;
/// Contours tie all cells to each other, so beyond this many they are given up.
inline constexpr std::size_t kMaxCellsWithContours = 1024;
/// In the equations, the contours' unknowns come first.
inline constexpr std::uint32_t kFirstCellUnknown = kMaxContours * kContourTerms;

/// The coefficients of a contour's unknowns, in nanoseconds.
struct ContourWeights {
  /// Adds the part of a launch between `from` and `to`, in which it runs at `pace`.
  void add(Time start, Time end, Time from, Time to, double pace) {
    const auto duration = static_cast<double>(end - start);
    const Terms before = until(static_cast<double>(from - start) / duration);
    const Terms after = until(static_cast<double>(to - start) / duration);
    for (std::uint32_t term = 0; term < kContourTerms; ++term) {
      terms[term] += pace * duration * (after[term] - before[term]);
    }
  }

  using Terms = std::array<double, kContourTerms>;
  Terms terms{};

 private:
  /// The twelfth power confines an end to about a fifth of the launch.
  static double end_of(double done) {
    const double fourth = done * done * done * done;
    return done - fourth * fourth * fourth;
  }

  /// Each is scaled by how large it tends to be.
  static Terms until(double done) {
    const double arch = done * (1 - done);
    const double side = 2 * done - 1;
    const double square = side * side;
    const double ripple = 0.1 * arch;  // The last three are integrals of Legendre's polynomials.
    return {0.29 * end_of(done),           0.3 * arch,
            0.07 * end_of(1 - done),       ripple * side,
            ripple * (5 * square - 1) / 4, ripple * side * (7 * square - 3) / 4};
  }
};

}  // namespace utilyze::analysis

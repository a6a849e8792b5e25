// The full-screen view of `top`.
#pragma once

#include <memory>

#include "base/pinned.h"
#include "live/snapshot.h"
#include "utilyze/top/charts.h"

namespace utilyze::live {

class Screen : Pinned {
 public:
  /// Takes over the terminal, until it is destroyed.
  static Result<std::unique_ptr<Screen>> open();

  ~Screen();

  void show(Snapshot snapshot);

  /// Acts on the keys that are waiting. False once the user has asked to quit.
  bool read_keys();

  /// Also takes the terminal back after leave().
  void resize();

  /// Restores the terminal, as before the process stops.
  static void leave();

 private:
  Screen() = default;
  void draw();
  [[nodiscard]] render::TextLines compose(std::size_t width, std::size_t height) const;

  Snapshot snapshot_;
  History history_;
  bool charts_ = true;
  int first_line_ = 0;
};

}  // namespace utilyze::live

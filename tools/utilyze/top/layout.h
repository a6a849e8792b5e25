// A snapshot as tables for people.
#pragma once

#include "live/snapshot.h"
#include "render/format/layout.h"

namespace utilyze::live {

/// The screen puts its charts between the two parts.
struct Layout {
  render::TextLines gpus;
  render::TextLines details;  ///< Processes, steps, kernels and notes.
};

Layout lay_out(const Snapshot& snapshot, std::size_t width);

}  // namespace utilyze::live

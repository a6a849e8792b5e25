// What the report says of the steady state, in text and on the page alike.
#pragma once

#include "render/report/tables.h"

namespace utilyze::render {

/// The first `top` loops, or all for 0, and the sentences that go with them. If there is no loop,
/// the one sentence says why.
Listing list_loops(const Report& report, std::size_t top, Output output);

/// The steps of each main loop.
Listing list_steps(const Report& report, const View& view, Output output);

}  // namespace utilyze::render

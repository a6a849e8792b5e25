// Takes one block of utilyze.profile() out of a trace that may still be growing.
#pragma once

#include <utilyze/reader.h>

#include <string_view>

namespace utilyze::import {

/// The GPU was idle at both times, so all the block's work lies between them.
struct Block {
  Time start = 0;
  Time end = 0;
  bool is_partial = false;  ///< Some of its work is known to be missing.
};

/// Reads the whole trace, and rewinds it. It fails unless the block has begun and ended.
Result<Block> find_block(TraceReader& reader, std::string_view name);

/// Delivers the block as a whole trace. Losses and notices have no times, so all are kept.
void copy_block(TraceReader reader, const Block& block, Visitor& out);

}  // namespace utilyze::import

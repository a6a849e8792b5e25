// Takes one block of utilyze.profile() out of a trace that may still be growing.
#pragma once

#include <utilyze/reader.h>

#include <string>
#include <string_view>

namespace utilyze::import {

/// The GPU was idle at both its ends, so it has all the work that was launched between them.
struct Block {
  TraceReader records;
  bool is_partial = false;  ///< Some of its work is known to be missing.
};

/// Reads the whole trace. It fails unless the block has begun and ended.
Result<Block> find_block(TraceReader whole, std::string_view name);

/// The same for the file that the library is writing, with its earlier segments. Only what was
/// written since the block before is searched: the file `bookmark` says where that is, if it
/// exists, and is then rewritten for the next block.
Result<Block> find_next_block(const std::string& path, std::string_view name,
                              const std::string& bookmark);

/// Delivers the block as a whole trace. Losses and notices have no times, so all are kept.
void copy_block(Block& block, Visitor& out);

}  // namespace utilyze::import

// Says where, below the user's lines, most of some time or memory lies.
#pragma once

#include <string>

#include "profile/contexts.h"

namespace utilyze {

/// The innermost layer that has most of the sums, unless that is a whole model. 0 if there is none.
std::uint32_t main_layer(const Stacks& stacks, const StackSums& sums);

/// Its path, with its class if the path ends in a number. A path of classes is cut to its last two.
/// Empty for 0.
std::string layer_label(const Layers& layers, std::uint32_t layer);
std::string layer_label(const std::string& path, const std::string& class_name);

/// The library's function that launches most of the sums. Empty if there is none.
std::string main_callee(const Stacks& stacks, const StackSums& sums);

}  // namespace utilyze

// What can be worked out only once all traces and devices are in the profile.
#pragma once

#include "analysis/stream/registry.h"

namespace utilyze::analysis {

/// Takes the profile out of the registry.
Profile finish_profile(Registry& registry);

}  // namespace utilyze::analysis

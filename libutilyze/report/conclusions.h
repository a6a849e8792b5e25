// The figures that follow from a profile's sums, whether those come from traces or from summaries.
#pragma once

#include "profile/profile.h"

namespace utilyze {

/// Fills in each GPU's counters and ceiling, the notes on its samples, and how much of the job was
/// recorded. A profile can be neither added to nor stored afterwards.
void draw_conclusions(Profile& profile);

/// Afterwards, raises the ceilings as far as it takes for a finding to gain that share of the time.
void allow_gain(Profile& profile, double share_pct);

}  // namespace utilyze

// What a summary leaves out, so that it takes bounded room however long the job.
#pragma once

#include "profile/profile.h"

namespace utilyze::summary {

/// The least kernels become one, and the least shapes and stacks lose their detail. No time is lost
/// by that, and what findings point at stays.
void cut_to_size(Profile& profile);

}  // namespace utilyze::summary

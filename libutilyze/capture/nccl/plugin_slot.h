// NCCL loads one profiler, which it finds through NCCL_PROFILER_PLUGIN.
#pragma once

namespace utilyze::capture {

/// Names this library there, unless the user has a profiler. False in that case.
bool offer_nccl_plugin();

}  // namespace utilyze::capture

// NVTX's payload extension has its own calls for ranges. NCCL opens some of its ranges with the
// plain call and closes them with the extension's, so they stay open unless CUPTI hears of both.
#pragma once

namespace utilyze::nvidia {

/// Remembers the plain functions that CUPTI has just given to an NVTX client.
void note_range_functions(void* get_export_table);

/// If `module` is the payload extension, makes its ranges plain ones. Payloads are not recorded.
void attach_payload_ranges(const void* module);

}  // namespace utilyze::nvidia

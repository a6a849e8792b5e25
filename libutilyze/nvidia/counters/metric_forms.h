// The forms of a metric that one family of chips prefers to those in the table of metrics.
#pragma once

#include <array>
#include <string_view>

#include "trace/unit_counters.h"

namespace utilyze::nvidia {

struct ChipForm {
  std::string_view chips;  ///< How their names begin.
  std::string_view key;
  std::string_view form;
};

/// For the sampler. With the usual forms, Turing has no room for DRAM, and GB20x none for the issue
/// rate.
inline constexpr std::array kSampledChipForms{
    ChipForm{"TU", metric::kDramActive, "dramc__throughput"},
    ChipForm{"GB2", metric::kTensorActive, "sm__pipe_tensor_cycles_active"},
};

/// Hopper samples FMA and FP64 only in their TriageCompute forms, which read garbage beside the
/// plain forms of other SM counters. So these are taken all together, or not at all. Each has
/// agreed with Nsight Compute in this company: after any change, run tests/gpu/test_causes.py.
inline constexpr std::array kWideChipForms{
    ChipForm{"GH", metric::kSmActive, "TPC.TriageCompute.sm__cycles_active"},
    ChipForm{"GH", metric::kWarpsActive, "TPC.TriageCompute.tpc__warps_active_shader_cs_realtime"},
    ChipForm{"GH", metric::kDramActive, "dram__throughput"},
    ChipForm{"GH", metric::kTensorActive,
             "TPC.TriageCompute.sm__pipe_tensor_cycles_active_realtime"},
    ChipForm{"GH", metric::kIssueActive, "TPC.TriageCompute.sm__inst_executed_realtime"},
    ChipForm{"GH", metric::kL2Active, "lts__t_sectors"},
    ChipForm{"GH", metric::kL1Active, "SM_A.TriageCompute.l1tex__data_pipe_lsu_wavefronts"},
    ChipForm{"GH", metric::kSharedActive,
             "SM_A.TriageCompute.l1tex__data_pipe_lsu_wavefronts_mem_shared"},
    ChipForm{"GH", metric::kAluActive, "TPC.TriageCompute.sm__inst_executed_pipe_alu_realtime"},
    ChipForm{"GH", metric::kFmaActive, "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime"},
    ChipForm{"GH", metric::kFp64Active, "TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime"},
    ChipForm{"GH", metric::kSfuActive, "SM_A.TriageCompute.sm__inst_executed_pipe_xu_realtime"},
    ChipForm{"GH", metric::kThreadsActive,
             "SM_A.TriageCompute.sm__thread_inst_executed_pred_on_realtime"},
    ChipForm{"GH", metric::kFetchActive,
             "SM_A.TriageCompute.l1tex__m_xbar2l1tex_read_sectors_realtime"},
    ChipForm{"GH", metric::kDeliveryActive, "SM_A.TriageCompute.l1tex__lsu_writeback_active"},
};

}  // namespace utilyze::nvidia

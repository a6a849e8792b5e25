// PC Sampling in the stand-in libcupti. A kernel gives a sample for each microsecond that it runs:
// three quarters wait for memory at one instruction, and the rest issue at another.
#include <cupti_pcsampling.h>

#include <array>
#include <cstdio>
#include <functional>
#include <string_view>

#include "fakes/fake_gpu.h"

using fake::machine;

namespace {

constexpr std::array kReasons{"smsp__pcsamp_sample_count",
                              "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                              "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued",
                              "smsp__pcsamp_warps_issue_stalled_selected"};
constexpr std::uint32_t kFirstReason = 5;

struct PcSession {
  std::size_t next_run = 0;
  CUpti_PCSamplingData* rest = nullptr;
};

std::map<CUcontext, PcSession>& pc_sessions() {
  static auto* const sessions = new std::map<CUcontext, PcSession>;
  return *sessions;
}

void give_samples(CUcontext context, CUpti_PCSamplingData& out) {
  const std::vector<fake::Run>& runs = machine().runs[context->device];
  out.totalNumPcs = 0;
  for (std::size_t& next = pc_sessions().at(context).next_run;
       next < runs.size() && runs[next].end <= fake::now() &&
       out.totalNumPcs + 2 <= out.collectNumPcs;
       ++next) {
    const auto quarter = static_cast<std::uint32_t>((runs[next].end - runs[next].start) / 4000);
    for (const bool waits : {true, false}) {
      CUpti_PCSamplingPCData& record = out.pPcData[out.totalNumPcs++];
      record.cubinCrc = std::hash<std::string_view>()(runs[next].kernel.module);
      record.pcOffset = waits ? runs[next].kernel.waits_at : runs[next].kernel.issues_at;
      record.functionName = const_cast<char*>(runs[next].kernel.name);  // NOLINT(*-const-cast)
      record.stallReasonCount = 2;
      record.stallReason[0] = {kFirstReason + (waits ? 1 : 3), (waits ? 3 : 1) * quarter};
      record.stallReason[1] = {kFirstReason + 2, quarter};
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* params) {
  FAKE_ENTER(CUptiResult)
  if (!machine().busy_devices.insert(params->ctx->device).second) {
    fake::violation("PC sampling beside a sampler, which hangs the process");
  }
  if (!machine().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    fake::violation("PC sampling before kernel records, which then cannot be enabled");
  }
  pc_sessions()[params->ctx] = {machine().runs[params->ctx->device].size()};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* params) {
  FAKE_ENTER(CUptiResult)
  *params->numStallReasons = kReasons.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* params) {
  FAKE_ENTER(CUptiResult)
  for (std::uint32_t at = 0; at < params->numStallReasons; ++at) {
    params->stallReasonIndex[at] = kFirstReason + at;
    static_cast<void>(std::snprintf(params->stallReasons[at], CUPTI_STALL_REASON_STRING_SIZE, "%s",
                                    kReasons.at(at)));
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* params) {
  FAKE_ENTER(CUptiResult)
  for (std::size_t at = 0; at < params->numAttributes; ++at) {
    if (const auto& info = params->pPCSamplingConfigurationInfo[at];
        info.attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER) {
      pc_sessions().at(params->ctx).rest = static_cast<CUpti_PCSamplingData*>(
          info.attributeData.samplingDataBufferData.samplingDataBuffer);  // NOLINT(*-union-access)
    }
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* params) {
  FAKE_ENTER(CUptiResult)
  give_samples(params->ctx, *static_cast<CUpti_PCSamplingData*>(params->pcSamplingData));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* params) {
  FAKE_ENTER(CUptiResult)
  if (CUpti_PCSamplingData* rest = pc_sessions().at(params->ctx).rest) {
    give_samples(params->ctx, *rest);
  }
  pc_sessions().erase(params->ctx);
  machine().busy_devices.erase(params->ctx->device);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* params) {
  FAKE_ENTER(CUptiResult)
  params->cubinCrc =
      std::hash<std::string_view>()({static_cast<const char*>(params->cubin), params->cubinSize});
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

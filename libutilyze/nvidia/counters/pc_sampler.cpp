#include "nvidia/counters/pc_sampler.h"

#include <array>
#include <ranges>

namespace utilyze::nvidia {
namespace {

/// An SM is sampled every 2^18 cycles, which costs a training step about 1%.
constexpr std::uint32_t kPeriodExponent = 18;
/// CUPTI's default is 512 MB. A million samples a second fill a few megabytes between two decodes.
constexpr std::size_t kHardwareBytes = 32U << 20U;
constexpr std::size_t kInstructionsPerCall = 8192;
constexpr int kMaxCalls = 256;

template <class Params>
Params params_for(CUcontext context) {
  Params params{};
  params.size = sizeof params;
  params.ctx = context;
  return params;
}

}  // namespace

Result<std::uint64_t> module_id(const Api& api, std::string_view cubin) {
  CUpti_GetCubinCrcParams params{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  UTILYZE_TRY(api.cuptiGetCubinCrc(&params));
  return std::uint64_t{params.cubinCrc};
}

PcSampler::Buffer::Buffer(std::size_t reasons)
    : stalls(reasons * kInstructionsPerCall),
      instructions(reasons == 0 ? 0 : kInstructionsPerCall) {
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    instructions[index].size = sizeof(CUpti_PCSamplingPCData);
    instructions[index].stallReason = &stalls[index * reasons];
  }
  data.size = sizeof data;
  data.collectNumPcs = instructions.size();
  data.pPcData = instructions.data();
}

// Each reason also has a "_not_issued" twin, which counts some of the same samples again.
Status PcSampler::read_reasons() {
  constexpr std::string_view kPrefix = "smsp__pcsamp_warps_issue_stalled_";
  std::size_t count = 0;
  auto counting = params_for<CUpti_PCSamplingGetNumStallReasonsParams>(context_);
  counting.numStallReasons = &count;
  UTILYZE_TRY(api_.cuptiPCSamplingGetNumStallReasons(&counting));
  std::vector<std::uint32_t> indices(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE + 1>> texts(count);
  std::vector<char*> names(count);
  for (std::size_t at = 0; at < count; ++at) {
    names[at] = texts[at].data();
  }
  auto naming = params_for<CUpti_PCSamplingGetStallReasonsParams>(context_);
  naming.numStallReasons = count;
  naming.stallReasonIndex = indices.data();
  naming.stallReasons = names.data();
  UTILYZE_TRY(api_.cuptiPCSamplingGetStallReasons(&naming));
  for (std::size_t at = 0; at < count; ++at) {
    if (const std::string_view name = names[at];
        name.starts_with(kPrefix) && !name.ends_with("_not_issued")) {
      reasons_[indices[at]] = name.substr(kPrefix.size());
    }
  }
  for_cupti_ = Buffer(count);
  for_collecting_ = Buffer(count);
  return reasons_.empty() ? Status::error("CUPTI names no stall reasons for this GPU") : Status();
}

Status PcSampler::configure() {
  const auto keys = std::views::keys(reasons_);
  std::vector<std::uint32_t> indices(keys.begin(), keys.end());
  std::vector<CUpti_PCSamplingConfigurationInfo> attributes;
  const auto set = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto& {
    attributes.emplace_back().attributeType = type;
    return attributes.back().attributeData;
  };
  // NOLINTBEGIN(cppcoreguidelines-pro-type-union-access)
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {indices.size(),
                                                                                 indices.data()};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {
      &for_cupti_.data};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {
      kPeriodExponent};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {
      kHardwareBytes};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
      CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  // NOLINTEND(cppcoreguidelines-pro-type-union-access)
  auto params = params_for<CUpti_PCSamplingConfigurationInfoParams>(context_);
  params.numAttributes = attributes.size();
  params.pPCSamplingConfigurationInfo = attributes.data();
  return api_.cuptiPCSamplingSetConfigurationAttribute(&params);
}

Status PcSampler::start() {
  auto params = params_for<CUpti_PCSamplingEnableParams>(context_);
  UTILYZE_TRY(api_.cuptiPCSamplingEnable(&params));
  is_enabled_ = true;
  UTILYZE_TRY(read_reasons());
  return configure();
}

// The functions' names are CUPTI's, and shared between records.
void PcSampler::read(Buffer& buffer, const Visit& visit) const {
  const std::size_t count =
      std::min<std::size_t>(buffer.data.totalNumPcs, buffer.instructions.size());
  for (const CUpti_PCSamplingPCData& record : std::span(buffer.instructions).first(count)) {
    const Instruction instruction{record.cubinCrc,
                                  record.functionName == nullptr ? "" : record.functionName,
                                  record.pcOffset};
    for (const auto& stall : std::span(record.stallReason, record.stallReasonCount)) {
      if (const auto reason = reasons_.find(stall.pcSamplingStallReasonIndex);
          reason != reasons_.end() && stall.samples > 0) {
        visit(instruction, reason->second, stall.samples);
      }
    }
  }
  buffer.data.totalNumPcs = 0;
}

Result<std::optional<std::uint64_t>> PcSampler::collect(const Visit& visit) {
  auto params = params_for<CUpti_PCSamplingGetDataParams>(context_);
  params.pcSamplingData = &for_collecting_.data;
  std::uint64_t dropped = 0;
  for (int call = 0; call < kMaxCalls; ++call) {
    const Status taken = api_.cuptiPCSamplingGetData(&params);
    if (taken.is(cupti_code(CUPTI_ERROR_OUT_OF_MEMORY))) {
      return std::optional<std::uint64_t>();  // The hardware's buffer was full.
    }
    UTILYZE_TRY(taken);
    dropped += for_collecting_.data.droppedSamples;
    const bool has_more =
        for_collecting_.data.remainingNumPcs > 0 || for_collecting_.data.totalNumPcs > 0;
    read(for_collecting_, visit);
    if (!has_more) {
      break;
    }
  }
  return std::optional(dropped);
}

Status PcSampler::stop(const Visit& visit) {
  if (!std::exchange(is_enabled_, false)) {
    return {};
  }
  auto params = params_for<CUpti_PCSamplingDisableParams>(context_);
  UTILYZE_TRY(api_.cuptiPCSamplingDisable(&params));
  read(for_cupti_, visit);
  return {};
}

}  // namespace utilyze::nvidia

// The vendor calls of one context's PC Sampling.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "nvidia/api.h"

namespace utilyze::nvidia {

struct Instruction {
  std::uint64_t module = 0;  ///< As module_id() gives it.
  std::string function;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Instruction&, const Instruction&) = default;
};

Result<std::uint64_t> module_id(const Api& api, std::string_view cubin);

/// Use it from one thread at a time. It must never start beside a PM sampler, even one of another
/// process: that hangs this one.
class PcSampler : Pinned {
 public:
  /// Gets an instruction, a reason, and the number of samples.
  using Visit = std::function<void(const Instruction&, const std::string&, std::uint64_t)>;

  PcSampler(const Api& api, CUcontext context) : api_(api), context_(context) {}

  Status start();

  /// Takes what CUPTI has decoded so far, without waiting for the GPU. Gives the number of samples
  /// that were dropped; empty if that is unknown.
  Result<std::optional<std::uint64_t>> collect(const Visit& visit);

  /// Gives the rest. Until it has succeeded, CUPTI may write into this object.
  Status stop(const Visit& visit);

 private:
  struct Buffer {
    explicit Buffer(std::size_t reasons = 0);

    std::vector<CUpti_PCSamplingStallReason> stalls;
    std::vector<CUpti_PCSamplingPCData> instructions;
    CUpti_PCSamplingData data{};
  };

  Status read_reasons();
  Status configure();
  void read(Buffer& buffer, const Visit& visit) const;

  const Api& api_;
  CUcontext context_;
  bool is_enabled_ = false;
  std::map<std::uint32_t, std::string> reasons_;  // By CUPTI's index.
  Buffer for_cupti_;
  Buffer for_collecting_;
};

}  // namespace utilyze::nvidia

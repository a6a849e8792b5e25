#include "trace/communication.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/wildcard.h"

namespace utilyze {
namespace {

/// A kernel fits if its name has both parts, in this order, and not the exception. A bare
/// "all_reduce" will not do: compilers put it in the names of the compute kernels around one.
struct Signature {
  std::string_view first;
  std::string_view then{};
  std::string_view except{};
};

constexpr std::array kSignatures{
    // NCCL, RCCL, and MSCCL with MSCCL++.
    Signature{"nccl", "Kernel"},
    Signature{"rccl", "Kernel"},
    Signature{"rccl_main_kernel"},
    Signature{"msccl"},
    // The all-reduces of vLLM and SGLang, also on AMD GPUs.
    Signature{"cross_device_reduce"},
    Signature{"quickreduce"},
    Signature{"sglang", "all_reduce"},
    // PyTorch's symmetric memory.
    Signature{"multimem_all_reduce"},
    Signature{"multimem_all_gather"},
    Signature{"multimem_one_shot"},
    Signature{"one_shot_all_reduce", "kernel"},
    Signature{"two_shot_all_reduce", "kernel"},
    Signature{"symmetric_memory"},
    // DeepEP, whose layout kernel only counts tokens. Its other namespace is given in both
    // spellings.
    Signature{"deep_ep", "", "get_dispatch_layout"},
    Signature{"dpsk::ep::", "", "get_dispatch_layout"},
    Signature{"4dpsk2ep", "", "get_dispatch_layout"},
    // NVSHMEM.
    Signature{"nvshmem"},
    Signature{"barrier_on_stream_kernel"},
    // TensorRT-LLM, whose kernels FlashInfer has too.
    Signature{"ShotAllReduce"},
    Signature{"shotAllreduce"},
    Signature{"shot_allreduce"},
    Signature{"allreduce_fusion_kernel"},
    Signature{"tensorrt_llm", "AllReduce"},
    Signature{"moeAllToAllKernel"},
    Signature{"moeA2A"},
    Signature{"userbuffers_"},
};

bool fits(const Signature& signature, std::string_view name) {
  const std::size_t at = name.find(signature.first);
  return at != std::string_view::npos && name.find(signature.then, at) != std::string_view::npos &&
         (signature.except.empty() || name.find(signature.except) == std::string_view::npos);
}

bool fits_any(std::string_view patterns, std::string_view name) {
  return std::ranges::any_of(patterns_in(patterns),
                             [name](const std::string& pattern) { return matches(pattern, name); });
}

}  // namespace

bool is_communication(std::string_view name, std::string_view user_patterns) {
  // Inductor names a compute kernel after all the operators that were fused into or beside it.
  const bool generated =
      name.starts_with("triton_") && name.find("_fused") != std::string_view::npos;
  return fits_any(user_patterns, name) ||
         (!generated && std::ranges::any_of(kSignatures, [name](const Signature& signature) {
           return fits(signature, name);
         }));
}

bool may_wait_for_other_gpus(std::string_view name, std::string_view user_patterns) {
  return is_communication(name, user_patterns) || fits_any("nccl,rccl,nvshmem", name);
}

CollectiveOperation operation_in(std::string_view name) {
  using enum CollectiveOperation;
  constexpr auto kWords = std::to_array<std::pair<std::string_view, CollectiveOperation>>({
      {"reducescatter", kReduceScatter},
      {"allreduce", kAllReduce},
      {"crossdevicereduce", kAllReduce},
      {"quickreduce", kAllReduce},
      {"allgather", kAllGather},
      {"alltoall", kAllToAll},
      {"broadcast", kBroadcast},
      {"send", kSend},
      {"recv", kReceive},
      {"reduce", kReduce},
  });
  std::array<char, 128> letters{};
  std::size_t size = 0;
  for (const char letter : name.substr(0, letters.size())) {
    if (letter != '_') {
      letters.at(size++) = static_cast<char>(letter | ' ');  // In lower case, whatever the locale.
    }
  }
  const auto* const word = std::ranges::find_if(kWords, [&](const auto& entry) {
    return std::string_view(letters.data(), size).find(entry.first) != std::string_view::npos;
  });
  return word == kWords.end() ? kUnknown : word->second;
}

}  // namespace utilyze

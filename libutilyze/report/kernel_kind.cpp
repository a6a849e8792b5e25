#include "report/kernel_kind.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "profile/profile.h"

namespace utilyze {
namespace {

/// Parts the words that only seem to hold "gemm" or "mma": a model's name, a Greek letter, and two
/// words that meet, as in "AdamMath".
std::string without_false_friends(std::string name) {
  for (const std::string_view word : {"emma", "amma", "omma", "Summa", "summa", "mMa"}) {
    for (std::size_t at = name.find(word); at != std::string::npos; at = name.find(word, at)) {
      name.insert(at + word.size() - 2, "-");
    }
  }
  return name;
}

}  // namespace

KernelKind kind_of(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(without_false_friends(std::string(name)));
  const auto has = [&lower](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
  };
  // rocBLAS and hipBLASLt name a product by its indices, as in "Cijk_Ailk_Bljk".
  const bool product = has({"gemm", "matmul", "nvjet", "conv2", "conv3", "convolve", "fprop",
                            "dgrad", "wgrad", "winograd", "scudnn", "cijk_a", "miopensp3asmconv"});
  const bool fused_attention =
      has({"flash", "fmha", "sdpa", "attn", "attention"}) && !has({"triton_poi"});
  const bool multi_tensor = has({"multi_tensor_apply"});
  const bool named_optimiser =
      has({"adam", "sgd", "adagrad", "rmsprop", "optimizer", "optimiser"}) && !has({"hadamard"});

  KernelKind kind;
  kind.matrix = product || fused_attention ||
                has({"mma", "cutlass", "cublas", "cudnn", "_mm", "marlin", "triton_tem"});
  kind.multiplies = product || fused_attention || has({"gemv", "_mm", "marlin", "triton_tem"});
  kind.could_use_tensor_cores =
      product && !has({"gemv", "dgemm", "zgemm", "f64", "double", "depthwise"});
  kind.plain_fp32 =
      kind.could_use_tensor_cores && has({"sgemm", "ffma", "scudnn"}) && !has({"tensorop", "tf32"});
  kind.attention = fused_attention || has({"softmax"});
  kind.norm = has({"norm", "rsqrt"}) && !has({"normal_"});
  // Sharded models copy their parameters with multi_tensor_apply in every layer.
  kind.optimiser = named_optimiser || (multi_tensor && !has({"copy"}));
  kind.ends_a_model = has({"loss", "cross_entropy", "crossentropy", "embed", "indexselect",
                           "vectorized_gather", "pool"}) &&
                      !has({"rotary"});
  kind.picks_a_token = has({"argmax", "multinomial", "sampling"});
  kind.initialises =
      has({"distribution", "fillfunctor", "philox", "curand", "copy_kernel", "__amd_rocclr_"});
  kind.draws = has({"distribution", "multinomial", "sampling", "philox", "curand", "rand"});
  kind.tunes = has(
      {"redzone", "repeatbufferkernel", "delaykernel", "buffercomparator", "xla_fp_comparison"});
  kind.foreach = multi_tensor && !named_optimiser;
  kind.elementwise =
      kind.foreach || (has({"elementwise"}) && !has({"scatter", "index", "distribution"}));
  kind.library = has({"nvjet", "cublas", "cudnn", "xmma", "cutlass", "gemvx", "gemv2",
                      "splitkreduce", "at::native", "2at6native", "pytorch_flash", "cub::", "3cub",
                      "cusparse", "cufft", "_sgemm_", "_s16816", "_s1688"});
  kind.is_atens = has({"at::native", "2at6native"});
  kind.has_halves = has({"half", "bfloat16"}) && !has({"copy"});
  kind.generated = lower.starts_with("triton_") && has({"_fused"});
  kind.is_template = lower.starts_with("triton_tem");
  kind.softmax = has({"softmax"}) && !has({"logsoftmax", "log_softmax"}) && !fused_attention;
  kind.unaligned = has({"tensorop", "wmma"}) && has({"gemm"}) && has({"align1", "align2"}) &&
                   !has({"align16", "884gemm_f64", "_d884", "_z884"});
  kind.converts_layout = has({"nchwtonhwc", "nhwctonchw"});
  kind.convolves_nchw = has({"conv_depthwise2d_"}) && has({"half", "bfloat16"});
  kind.normalises_nchw = kind.library && has({"batch_norm_", "bn_fw_", "bn_bw_"}) &&
                         !has({"channels_last", "nhwc", "update_stats"});
  kind.fixed_grid = kind.optimiser || has({"batch_norm", "batchnorm", "bn_fw_", "bn_bw_", "wgrad",
                                           "gammabeta", "singletile"});
  kind.selects = has({"deviceselectsweep"});
  return kind;
}

std::vector<KernelKind> kinds_in(const Breakdown& work) {
  std::vector<KernelKind> kinds;
  kinds.reserve(work.kernels.size());
  for (const KernelRecord& kernel : work.kernels) {
    kinds.push_back(kind_of(kernel.mangled_name));
  }
  return kinds;
}

}  // namespace utilyze

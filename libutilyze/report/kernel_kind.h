// What a kernel's name says about the work that it does.
#pragma once

#include <string_view>
#include <vector>

namespace utilyze {

struct KernelKind {
  /// Only a framework's own kernels are known well enough. A user's could do anything.
  [[nodiscard]] bool lacks_matrix_instructions() const {
    return library && !matrix && (is_atens || elementwise || norm || optimiser || initialises);
  }

  /// A generated kernel is named after its neighbours' operators too, unless it is a template.
  [[nodiscard]] bool is_product() const { return multiplies && (!generated || is_template); }

  bool matrix = false;  ///< A matrix product or a convolution, or attention.
  bool multiplies =
      false;  ///< The same, without the helpers that the libraries launch beside those.
  bool plain_fp32 = false;  ///< Its name says that it multiplies matrices on the FP32 units.
  bool could_use_tensor_cores = false;  ///< A product of two matrices, and not in FP64.
  bool attention = false;               ///< Or the softmax that eager attention has.
  bool norm = false;
  bool optimiser = false;
  bool ends_a_model = false;  ///< An embedding, a pooling or a loss, which a model's layers lack.
  bool picks_a_token = false;
  bool initialises = false;  ///< It fills a tensor with a constant, random numbers or a copy.
  bool draws = false;        ///< It draws random numbers.
  bool tunes = false;        ///< Only an autotuner launches it.
  bool elementwise = false;  ///< One pointwise operator of a framework, not fused with others.
  bool foreach = false;      ///< It applies one operator to a list of tensors.
  bool library = false;      ///< A library or a framework chose its launch, not the user.
  bool is_atens = false;     ///< One of PyTorch's own.
  bool has_halves = false;   ///< It computes on 16-bit numbers.
  bool generated = false;    ///< TorchInductor made it.
  bool is_template = false;
  bool softmax = false;
  bool unaligned = false;        ///< A library's product for matrices whose rows are not aligned.
  bool converts_layout = false;  ///< Between NCHW and NHWC.
  bool normalises_nchw = false;  ///< A batch norm that has a faster kernel for NHWC.
  bool convolves_nchw = false;   ///< PyTorch's own depthwise kernels, which only NCHW gets.
  bool fixed_grid = false;       ///< Its grid follows the channels or the weights, not the batch.
  bool selects = false;          ///< The size of its result depends on the data.
};

/// `name` is as recorded or demangled.
KernelKind kind_of(std::string_view name);

class Breakdown;

/// By the number of the kernel.
std::vector<KernelKind> kinds_in(const Breakdown& work);

}  // namespace utilyze

#include "report/operator_work.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "trace/operators.h"

namespace utilyze {
namespace {

/// Arguments that are missing read as no tensor.
class Arguments {
 public:
  explicit Arguments(OperatorInputs inputs) : inputs_(std::move(inputs)) {}

  [[nodiscard]] const OperatorInputs& all() const { return inputs_; }
  [[nodiscard]] std::span<const std::uint64_t> sizes(std::size_t place) const {
    return numbers(place, OperatorInput::Kind::kTensor);
  }
  [[nodiscard]] std::span<const std::uint64_t> values(std::size_t place) const {
    return numbers(place, OperatorInput::Kind::kValues);
  }
  /// 0 if the type is unknown.
  [[nodiscard]] double width(std::size_t place) const {
    return place < inputs_.size() && inputs_[place].type != nullptr ? inputs_[place].type->bytes
                                                                    : 0;
  }

 private:
  [[nodiscard]] std::span<const std::uint64_t> numbers(std::size_t place,
                                                       OperatorInput::Kind kind) const {
    return place < inputs_.size() && inputs_[place].kind == kind ? inputs_[place].numbers
                                                                 : std::span<const std::uint64_t>();
  }

  OperatorInputs inputs_;
};

/// It stops at a number that sums of such products cannot overflow.
double elements(std::span<const std::uint64_t> sizes) {
  double product = 1;
  for (const std::uint64_t size : sizes) {
    product = std::min(product * static_cast<double>(size), 1e30);
  }
  return product;
}

OperatorWork product_of(double multiplications, double moved, double width) {
  return {2 * multiplications, width > 0 ? std::optional(moved * width) : std::nullopt, true,
          width == 1 ? 0.5 : 1};
}

struct Formula {
  std::string_view name;
  OperatorWork (*work)(const Arguments&, const Formula&);
  std::size_t first = 0;  ///< The place of the first operand.
  std::size_t flag = 0;   ///< That of the padding, or of whether attention is causal.
  std::size_t more = 0;   ///< That of the stride, or the dimension of attention's tokens.
};

constexpr OperatorWork kWithoutSizes{.is_product = true};

OperatorWork matrices(const Arguments& in, const Formula& at) {
  const auto left = in.sizes(at.first);
  const auto right = in.sizes(at.first + 1);
  if (left.size() < 2 || right.empty()) {
    return kWithoutSizes;
  }
  const double columns = right.size() == 1 ? 1 : static_cast<double>(right.back());
  const double result = elements(left.first(left.size() - 1)) * columns;
  OperatorWork work = product_of(elements(left) * columns,
                                 elements(left) + elements(right) + result, in.width(at.first));
  if (const double width = in.width(at.first); width > 0 && width <= 2 && work.flops > 0.0) {
    const auto padded = [](double size, double tile) {
      return std::ceil(size / tile) * tile / size;
    };
    work.padding = padded(static_cast<double>(left[left.size() - 2]), 128) * padded(columns, 128) *
                   padded(static_cast<double>(left.back()), 64);
  }
  return work;
}

OperatorWork convolution(const Arguments& in, const Formula& at) {
  const auto image = in.sizes(0);
  const auto filter = in.sizes(1);
  if (image.size() < 3 || filter.size() != image.size()) {
    return kWithoutSizes;
  }
  double result = static_cast<double>(image[0]) * static_cast<double>(filter[0]);
  const std::size_t of_dilation = std::max(at.flag, at.more) + 1;
  for (std::size_t side = 2; side < image.size(); ++side) {
    if (std::min({in.values(at.flag).size(), in.values(at.more).size(),
                  in.values(of_dilation).size()}) != image.size() - 2 ||
        in.values(at.more)[side - 2] == 0) {
      return kWithoutSizes;
    }
    const std::uint64_t padded = image[side] + 2 * in.values(at.flag)[side - 2];
    const std::uint64_t reach = in.values(of_dilation)[side - 2] * (filter[side] - 1) + 1;
    const std::uint64_t places =
        (padded - std::min(reach, padded)) / in.values(at.more)[side - 2] + 1;
    result = std::min(result * static_cast<double>(places), 1e30);
  }
  return product_of(result * elements(filter.subspan(1)),
                    elements(image) + elements(filter) + result, in.width(0));
}

OperatorWork transposed_convolution(const Arguments& in, const Formula& /*at*/) {
  return in.sizes(0).empty() || in.sizes(1).empty()
             ? kWithoutSizes
             : product_of(elements(in.sizes(0)) * elements(in.sizes(1).subspan(1)), 0, 0);
}

// The gradients of the image and of the filter each take as much as the forward pass.
OperatorWork convolution_backward(const Arguments& in, const Formula& /*at*/) {
  const auto is_transposed = in.values(7);
  const auto wanted = in.values(10);
  if (in.sizes(2).empty() || is_transposed.empty() || wanted.size() != 3) {
    return kWithoutSizes;
  }
  const double passes = (wanted[0] != 0 ? 1 : 0) + (wanted[1] != 0 ? 1 : 0);
  return product_of(
      passes * elements(in.sizes(is_transposed[0] != 0 ? 1 : 0)) * elements(in.sizes(2).subspan(1)),
      elements(in.sizes(0)) + passes * (elements(in.sizes(1)) + elements(in.sizes(2))),
      in.width(0));
}

// Forward there are two products. Backward, the first is made again, and each has two gradients.
OperatorWork attention(const Arguments& in, const Formula& at) {
  const auto query = in.sizes(at.first);
  const auto key = in.sizes(at.first + 1);
  const auto value = in.sizes(at.first + 2);
  if (query.size() != 4 || key.size() != 4 || value.size() != 4) {
    return kWithoutSizes;
  }
  const bool is_backward = at.first == 1;
  const double scores = elements(query.first(3)) * static_cast<double>(key[at.more]);
  const double depth = (is_backward ? 3 : 1) * static_cast<double>(query[3]) +
                       (is_backward ? 2 : 1) * static_cast<double>(value[3]);
  OperatorWork work =
      product_of(scores * depth,
                 (is_backward ? 2 : 1) * (2 * elements(query) + elements(key) + elements(value)),
                 in.width(at.first));
  const auto is_causal = in.values(at.flag);
  work.load *= !is_causal.empty() && is_causal[0] != 0 && query[at.more] == key[at.more] ? 0.5 : 1;
  return work;
}

constexpr auto kFormulas = std::to_array<Formula>({
    {"mm", matrices},
    {"bmm", matrices},
    {"mv", matrices},
    {"_scaled_mm", matrices},
    {"_scaled_mm_v2", matrices},
    {"_int_mm", matrices},
    {"addmm", matrices, 1},
    {"addmv", matrices, 1},
    {"baddbmm", matrices, 1},
    {"_addmm_activation", matrices, 1},
    {"cudnn_convolution", convolution, 0, 2, 3},
    {"miopen_convolution", convolution, 0, 3, 4},
    {"_conv_depthwise2d", convolution, 0, 5, 4},
    {"conv_depthwise3d", convolution, 0, 5, 4},
    {"cudnn_convolution_transpose", transposed_convolution},
    {"convolution_backward", convolution_backward},
    {"_flash_attention_forward", attention, 0, 8, 1},
    {"_flash_attention_backward", attention, 1, 11, 1},
    {"_efficient_attention_forward", attention, 0, 9, 1},
    {"_efficient_attention_backward", attention, 1, 14, 1},
    {"_cudnn_attention_forward", attention, 0, 10, 2},
    {"_cudnn_attention_backward", attention, 1, 14, 2},
    {"_scaled_dot_product_cudnn_attention", attention, 0, 6, 2},
    {"_scaled_dot_product_cudnn_attention_backward", attention, 1, 14, 2},
});

// Each name stands between spaces.
constexpr std::string_view kElementwise =
    " abs add addcdiv addcmul clamp clamp_max clamp_min cos div elu elu_backward erf exp gelu "
    "gelu_backward hardswish hardswish_backward hardtanh hardtanh_backward leaky_relu "
    "leaky_relu_backward lerp log masked_fill maximum minimum mul neg pow reciprocal relu rsqrt "
    "rsub "
    "sigmoid sigmoid_backward silu silu_backward sin sqrt sub tanh tanh_backward "
    "threshold_backward "
    "where ";
constexpr std::string_view kOfTheSameSize =
    " _fused_rms_norm _log_softmax _log_softmax_backward_data _softmax _softmax_backward_data "
    "native_dropout native_dropout_backward native_layer_norm native_layer_norm_backward ";
constexpr std::string_view kWithoutOutput = " amax copy fill mean sum zero ";

/// With `writes`, the result has the sizes of the largest input, and its type is the widest.
OperatorWork one_pass(const Arguments& in, bool writes) {
  double bytes = 0;
  double largest = 0;
  double widest = 0;
  for (const auto& [kind, type, sizes] : in.all()) {
    if (kind == OperatorInput::Kind::kTensor && !sizes.empty()) {
      if (type == nullptr) {
        return {};
      }
      bytes += elements(sizes) * type->bytes;
      largest = std::max(largest, elements(sizes));
      widest = std::max<double>(widest, type->bytes);
    }
  }
  return largest == 0 ? OperatorWork{}
                      : OperatorWork{largest, bytes + (writes ? largest * widest : 0)};
}

}  // namespace

OperatorWork work_of(const Operator& call) {
  constexpr std::string_view kNamespace = "aten::";
  const Arguments in(inputs_in(call.inputs));
  if (call.name.starts_with(kFusedPrefix)) {
    // All that it takes are tensors, so any other is one whose sizes are unknown.
    const bool knows_all = std::ranges::all_of(in.all(), [](const OperatorInput& input) {
      return input.kind == OperatorInput::Kind::kTensor;
    });
    return {.bytes = knows_all ? one_pass(in, false).bytes : std::nullopt};
  }
  if (!call.name.starts_with(kNamespace)) {
    return {};
  }
  std::string name = call.name.substr(kNamespace.size());
  name.resize(name.size() - (name.ends_with('_') ? 1 : 0));  // It works in place.
  if (const auto* found = std::ranges::find(kFormulas, name, &Formula::name);
      found != kFormulas.end()) {
    return found->work(in, *found);
  }
  const auto is_among = [word = " " + name + " "](std::string_view names) {
    return names.find(word) != std::string_view::npos;
  };
  if (is_among(kElementwise)) {
    return one_pass(in, true);
  }
  return is_among(kOfTheSameSize) || is_among(kWithoutOutput)
             ? OperatorWork{.bytes = one_pass(in, is_among(kOfTheSameSize)).bytes}
             : OperatorWork{};
}

}  // namespace utilyze

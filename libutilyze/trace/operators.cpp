#include "trace/operators.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"

namespace utilyze {
namespace {

constexpr std::size_t kNoPlace = std::string_view::npos;

std::optional<OperatorInput> input_in(std::string_view word) {
  if (word == "_") {
    return OperatorInput{};
  }
  const std::size_t open = word.find_first_of("[(");
  if (open == kNoPlace || word.back() != (word[open] == '[' ? ']' : ')')) {
    return std::nullopt;
  }
  auto numbers = numbers_in(word.substr(open + 1, word.size() - open - 2));
  if (!numbers) {
    return std::nullopt;
  }
  const auto* type = std::ranges::find(kElementTypes, word.substr(0, open), &ElementType::name);
  return OperatorInput{
      word[open] == '[' ? OperatorInput::Kind::kTensor : OperatorInput::Kind::kValues,
      type == kElementTypes.end() ? nullptr : type, std::move(*numbers)};
}

}  // namespace

std::optional<std::vector<std::uint64_t>> numbers_in(std::string_view text) {
  std::vector<std::uint64_t> numbers;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view digits(part.begin(), part.end());
    const auto number = parse_whole<std::uint64_t>(digits.substr(digits.starts_with(' ') ? 1 : 0));
    if (!number) {
      return std::nullopt;
    }
    numbers.push_back(*number);
  }
  return numbers;
}

std::string text_of(const OperatorInputs& inputs) {
  std::string text;
  for (const auto& [kind, type, numbers] : inputs) {
    text += text.empty() ? "" : " ";
    if (kind == OperatorInput::Kind::kOther) {
      text += '_';
      continue;
    }
    const bool is_tensor = kind == OperatorInput::Kind::kTensor;
    text.append(type == nullptr ? "" : type->name).push_back(is_tensor ? '[' : '(');
    for (std::size_t place = 0; place < numbers.size(); ++place) {
      text.append(place == 0 ? "" : ",").append(std::to_string(numbers[place]));
    }
    text += is_tensor ? ']' : ')';
  }
  return text;
}

OperatorInputs inputs_in(std::string_view text) {
  OperatorInputs inputs;
  for (const auto word : std::views::split(text, ' ')) {
    std::optional<OperatorInput> input = input_in({word.begin(), word.end()});
    if (!input) {
      return {};
    }
    inputs.push_back(std::move(*input));
  }
  return inputs;
}

OperatorInputs inputs_of_sizes(std::string_view text) {
  OperatorInputs inputs;
  std::size_t depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size() && text.front() == '['; ++at) {
    if (text[at] == '[' && ++depth == 2) {
      start = at + 1;
    } else if (text[at] == ']' && --depth == 1) {
      auto sizes = numbers_in(text.substr(start, at - start));
      inputs.push_back(sizes && !sizes->empty()
                           ? OperatorInput{OperatorInput::Kind::kTensor, nullptr, std::move(*sizes)}
                           : OperatorInput{});
    } else if (depth == 0) {
      return inputs;
    }
  }
  return {};
}

bool is_operator(std::string_view name) {
  constexpr auto kOthers =
      std::to_array<std::string_view>({"autograd::", "torch::autograd::", "CompiledFunction",
                                       "CheckpointFunction", "record_param_comms", "Torch"});
  return name.starts_with("aten::") || (!name.empty() && name.find_first_of(" #") == kNoPlace &&
                                        std::ranges::none_of(kOthers, [&](std::string_view one) {
                                          return name.starts_with(one);
                                        }));
}

bool needs_values(std::string_view name) {
  return name.find("convolution") != kNoPlace || name.find("conv_depthwise") != kNoPlace ||
         name.find("_attention") != kNoPlace;
}

// It names its files by a hash, in whichever folder its cache is.
bool is_inductors_file(std::string_view path) {
  constexpr std::size_t kHashLength = 52;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kHashLength &&
         name[kHashLength] == '.';
}

}  // namespace utilyze

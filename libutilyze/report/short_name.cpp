#include "report/short_name.h"

#include <algorithm>
#include <array>

namespace utilyze {
namespace {

struct Launcher {
  std::string_view name_part;
  std::string_view label;
};

constexpr std::array kLaunchers{
    Launcher{"elementwise", "elementwise"}, Launcher{"reduce_kernel", "reduce"},
    Launcher{"multi_tensor_apply", "foreach"}, Launcher{"device_kernel", ""},
    Launcher{"cuda_parallel_launch", ""}};

/// Functions whose name says nothing, whoever wrote them.
constexpr auto kGenericNames =
    std::to_array<std::string_view>({"kernel", "Kernel", "Kernel2", "kentry"});

/// Words in template arguments that say nothing about the work.
constexpr auto kFiller = std::to_array<std::string_view>({"void",
                                                          "bool",
                                                          "char",
                                                          "short",
                                                          "int",
                                                          "long",
                                                          "float",
                                                          "double",
                                                          "signed",
                                                          "unsigned",
                                                          "const",
                                                          "true",
                                                          "false",
                                                          "anonymous",
                                                          "namespace",
                                                          "lambda",
                                                          "operator",
                                                          "array",
                                                          "Array",
                                                          "tuple",
                                                          "complex",
                                                          "Half",
                                                          "BFloat16",
                                                          "__half",
                                                          "__nv_bfloat16",
                                                          "ReduceOp",
                                                          "func_wrapper_t",
                                                          "AUnaryFunctor",
                                                          "BUnaryFunctor",
                                                          "BinaryFunctor",
                                                          "gpu_kernel_impl",
                                                          "gpu_kernel_impl_nocast",
                                                          "TensorListMetadata",
                                                          "TensorListScalarListMetadata",
                                                          "FusedOptimizerTensorListMetadata",
                                                          "TensorIterator",
                                                          "TensorIteratorBase",
                                                          "BinaryOpListAlphaFunctor",
                                                          "BinaryOpScalarFunctor",
                                                          "BinaryOpScalarListFunctor",
                                                          "PointwiseOpScalarFunctor",
                                                          "PointwiseOpScalarListFunctor",
                                                          "UnaryOpFunctor",
                                                          "TernaryOpScalarFunctor"});

constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

/// The first word that is no namespace, number or filler.
std::string_view first_telling_word(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_of(kWordLetters), text.size()));
    const std::string_view word = text.substr(0, text.find_first_not_of(kWordLetters));
    text.remove_prefix(word.size());
    if (word.empty() || (!text.starts_with("::") && (word.front() < '0' || word.front() > '9') &&
                         std::ranges::find(kFiller, word) == kFiller.end())) {
      return word;
    }
  }
}

struct Parts {
  std::string_view scope;  // Its innermost namespace or class.
  std::string_view function;
  std::string_view template_arguments;
};

/// The length of the bracketed expression at the start of `text`, or 1 if it never closes.
std::size_t parenthesised(std::string_view text) {
  int depth = 0;
  for (std::size_t length = 0; length < text.size(); ++length) {
    depth += (text[length] == '(' ? 1 : 0) - (text[length] == ')' ? 1 : 0);
    if (depth == 0) {
      return length + 1;
    }
  }
  return 1;
}

Parts split(std::string_view name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  if (name.starts_with("void ")) {
    name.remove_prefix(5);
  }
  std::string_view scope;
  std::size_t begin = 0;
  std::size_t arguments = std::string_view::npos;
  std::size_t end = 0;
  for (int depth = 0; end < name.size(); ++end) {
    const std::string_view rest = name.substr(end);
    if (rest.starts_with(kAnonymous)) {
      end += kAnonymous.size() - 1;
    } else if (depth > 0 && rest.front() == '(') {
      end += parenthesised(rest) - 1;  // It may hold a < or > that is no bracket.
    } else if (rest.front() == '<') {
      arguments = depth++ == 0 ? end : arguments;
    } else if (rest.front() == '>') {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0 && rest.front() == '(') {
      break;
    } else if (depth == 0 && (rest.starts_with("::") || (rest.front() == ' ' && begin > 0))) {
      scope = rest.front() == ' ' ? "" : name.substr(begin, std::min(arguments, end) - begin);
      begin = end + (rest.front() == ' ' ? 1 : 2);  // The space follows a qualified return type.
      end = begin - 1;
      arguments = std::string_view::npos;
    }
  }
  arguments = std::min(arguments, end);
  return {scope, name.substr(begin, arguments - begin), name.substr(arguments, end - arguments)};
}

/// A function is a launcher if it is PyTorch's and has a launcher's words in it, or else has just
/// that name. "my_attention_reduce_kernel" is not one.
const Launcher* launcher_of(std::string_view function, std::string_view demangled) {
  const bool by_part = demangled.find("at::") != std::string_view::npos;
  const auto* found = std::ranges::find_if(kLaunchers, [&](const Launcher& launcher) {
    return by_part ? function.find(launcher.name_part) != std::string_view::npos
                   : function == launcher.name_part ||
                         function == std::string(launcher.name_part) + "_kernel";
  });
  return found == kLaunchers.end() ? nullptr : found;
}

}  // namespace

std::string short_name(std::string_view demangled) {
  const auto [scope, function, arguments] = split(demangled);
  if (function.empty()) {
    return std::string(demangled);
  }
  std::string work(first_telling_word(arguments));
  if (std::ranges::find(kGenericNames, function) != kGenericNames.end()) {
    if (!work.empty()) {
      return work;
    }
    return !scope.empty() && !scope.starts_with('(')
               ? std::string(scope).append("::").append(function)
               : std::string(function);
  }
  const Launcher* launcher = launcher_of(function, demangled);
  if (launcher == nullptr || work.empty()) {
    return std::string(function);
  }
  return launcher->label.empty() ? work : work + " (" + std::string(launcher->label) + ")";
}

std::string in_a_sentence(std::string_view short_name) {
  // Tensile's names, for one, list a hundred parameters. A cut between two leaves valid UTF-8.
  constexpr std::size_t kMaxBytes = 80;
  const std::size_t end = short_name.substr(0, kMaxBytes).find_last_of("_ ,<");
  return short_name.size() <= kMaxBytes || end == std::string_view::npos
             ? std::string(short_name)
             : std::string(short_name.substr(0, end)) + "…";
}

}  // namespace utilyze

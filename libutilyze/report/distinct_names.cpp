#include "report/distinct_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <string_view>

#include "report/short_name.h"

namespace utilyze {
namespace {

constexpr std::size_t kMaxQualifiers = 3;
constexpr std::size_t kMaxQualifierBytes = 28;

using Words = std::vector<std::string_view>;
using NameGroup = std::vector<std::size_t>;

struct Spelling {
  std::string_view word;
  std::string_view shown;
};

constexpr std::array kDataTypes{
    Spelling{"BFloat16", "bf16"}, Spelling{"__nv_bfloat16", "bf16"}, Spelling{"bfloat16_t", "bf16"},
    Spelling{"Half", "fp16"},     Spelling{"__half", "fp16"},        Spelling{"half_t", "fp16"},
    Spelling{"float", "fp32"},    Spelling{"double", "fp64"},        Spelling{"long", "int64"},
    Spelling{"bool", "bool"},     Spelling{"int", "int32"}};

/// PyTorch's variants of one operator.
constexpr std::array kVariants{Spelling{"elementwise_kernel", "strided"},
                               Spelling{"vectorized_elementwise_kernel", "vectorized"},
                               Spelling{"unrolled_elementwise_kernel", "unrolled"},
                               Spelling{"AUnaryFunctor", "scalar first"},
                               Spelling{"BUnaryFunctor", "scalar second"},
                               Spelling{"BinaryFunctor", "tensors"}};

constexpr auto kIsInIdentifier = [](unsigned char letter) {
  return letter == '_' || std::isalnum(letter) != 0;
};

std::string_view data_type_of(const Words& words) {
  for (const std::string_view word : words) {
    if (const auto* type = std::ranges::find(kDataTypes, word, &Spelling::word);
        type != kDataTypes.end()) {
      return type->shown;
    }
  }
  return {};
}

std::string shown(std::string_view word) {
  const auto* variant = std::ranges::find(kVariants, word, &Spelling::word);
  return std::string(variant != kVariants.end() ? variant->shown
                                                : word.substr(0, kMaxQualifierBytes));
}

/// Each name's word at the first place where not all of the group agree.
std::map<std::string, NameGroup> by_first_difference(const NameGroup& group,
                                                     const std::vector<Words>& names,
                                                     bool with_numbers) {
  std::vector<Words> kept;
  std::size_t common = std::string::npos;
  for (const std::size_t member : group) {
    Words& words = kept.emplace_back(names[member]);
    std::erase_if(words, [&](std::string_view word) {
      return !with_numbers && word.front() >= '0' && word.front() <= '9';
    });
    if (words != kept.front()) {
      common = std::min<std::size_t>(
          common, std::ranges::mismatch(words, kept.front()).in1 - words.begin());
    }
  }
  std::map<std::string, NameGroup> parts;
  for (std::size_t index = 0; index < group.size(); ++index) {
    parts[common < kept[index].size() ? shown(kept[index][common]) : ""].push_back(group[index]);
  }
  return parts;
}

/// By the data type if that differs, else by a word, else by a number.
std::map<std::string, NameGroup> divide(const NameGroup& group, const std::vector<Words>& names) {
  std::map<std::string, NameGroup> parts;
  for (const std::size_t member : group) {
    parts[std::string(data_type_of(names[member]))].push_back(member);
  }
  for (const bool with_numbers : {false, true}) {
    if (parts.size() == 1) {
      parts = by_first_difference(group, names, with_numbers);
    }
  }
  return parts;
}

void qualify(std::string& name, const std::string& qualifier) {
  if (name.ends_with(')') && name.find(" (") != std::string::npos) {
    name.insert(name.size() - 1, ", " + qualifier);
  } else {
    name.append(" (").append(qualifier).append(")");
  }
}

}  // namespace

std::vector<std::string> distinct_short_names(const std::vector<std::string>& demangled) {
  std::vector<std::string> names;
  std::vector<Words> words;
  for (const std::string& name : demangled) {
    names.push_back(short_name(name));
    words.push_back(words_of(name, kIsInIdentifier));
  }
  const auto namesakes = [&names] {
    std::map<std::string, NameGroup> groups;
    for (std::size_t index = 0; index < names.size(); ++index) {
      groups[names[index]].push_back(index);
    }
    std::erase_if(groups, [](const auto& entry) { return entry.second.size() == 1; });
    return groups;
  };
  for (std::size_t round = 0; round < kMaxQualifiers; ++round) {
    for (const auto& [name, group] : namesakes()) {
      const std::map<std::string, NameGroup> parts = divide(group, words);
      for (const auto& [qualifier, part] : parts) {
        for (const std::size_t member :
             parts.size() > 1 && !qualifier.empty() ? part : NameGroup{}) {
          qualify(names[member], qualifier);
        }
      }
    }
  }
  // A number tells the rest apart, and it must not turn one into another kernel's name.
  std::set<std::string> taken(names.begin(), names.end());
  for (const auto& [name, group] : namesakes()) {
    std::size_t number = 0;
    for (const std::size_t member : group) {
      while (!taken.insert(names[member]).second) {
        names[member] = name + " #" + std::to_string(++number);
      }
    }
  }
  return names;
}

}  // namespace utilyze

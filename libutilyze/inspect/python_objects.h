// Reads CPython's objects from memory, while they may change or be freed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "inspect/python_layout.h"
#include "inspect/safe_memory.h"

namespace utilyze::inspect {

/// An object is its address. One that is 0, cannot be read or has another type than a function
/// takes gives an empty result. Use it briefly, as it keeps the memory that it has read.
class PythonObjects {
 public:
  using Object = std::uintptr_t;

  /// The bit fields of a str.
  struct StringState {
    explicit StringState(std::uint8_t bits)
        : width(bits >> 2U & 7U), is_compact((bits & 32U) != 0), is_ascii((bits & 64U) != 0) {}

    std::size_t width;
    bool is_compact;
    bool is_ascii;
  };

  /// From 3.14, the lowest bits of a reference from a frame are flags.
  static constexpr std::uintptr_t kReferenceFlags = 3;

  PythonObjects(pid_t pid, const PythonLayout& layout) : layout_(layout), memory_(pid) {}

  Object globals(std::uintptr_t frame) { return word(frame + layout_.globals); }

  Object type_of(Object object) { return word(object + PythonLayout::kType); }
  std::string class_name(Object object);
  std::string text(Object string);
  /// Of an int below 2^30.
  std::uint32_t number(Object integer);
  /// Of a list or a tuple.
  std::vector<Object> items(Object sequence);
  /// The keys and values of a dict.
  std::vector<std::pair<Object, Object>> entries(Object dictionary);
  Object value(Object dictionary, std::string_view key);
  /// Of a module, a class or an instance. Bases are not searched.
  Object attribute(Object object, std::string_view name);

  /// Whether any read has failed, after which all results are empty.
  [[nodiscard]] bool failed() const { return memory_.failed(); }

 private:
  std::uintptr_t word(std::uintptr_t address) {
    return address < kFirstAddress ? 0 : memory_.load<std::uintptr_t>(address);
  }
  bool has_flag(Object object, unsigned bit);
  std::vector<std::pair<Object, Object>> entries(std::uintptr_t keys, std::uintptr_t values);
  Object value(const std::vector<std::pair<Object, Object>>& entries, std::string_view key);
  std::uintptr_t values_without_dictionary(Object object, std::uintptr_t dictionary);

  static constexpr std::uintptr_t kFirstAddress = 4096;

  const PythonLayout& layout_;
  SafeMemory memory_;
};

}  // namespace utilyze::inspect

#include "inspect/python_objects.h"

#include <algorithm>
#include <filesystem>
#include <span>

namespace utilyze::inspect {
namespace {

constexpr std::size_t kMaxTextLength = 1U << 14U;
constexpr std::size_t kMaxClassName = 200;
constexpr std::size_t kMaxItems = 1U << 16U;

// In a type.
constexpr std::size_t kTypeName = 24;
constexpr std::size_t kTypeSize = 32;
constexpr std::size_t kTypeFlags = 168;
constexpr std::size_t kTypeDictionary = 264;
constexpr std::size_t kTypeDictionaryOffset = 288;

// The bits of those flags.
constexpr unsigned kHasInlineValues = 2;
constexpr unsigned kHasManagedDictionary = 4;
constexpr unsigned kIsInteger = 24;
constexpr unsigned kIsList = 25;
constexpr unsigned kIsTuple = 26;
constexpr unsigned kIsString = 28;
constexpr unsigned kIsDictionary = 29;
constexpr unsigned kIsType = 31;

constexpr std::size_t kBody = 24;  // Of an int, a list or a tuple.
constexpr std::size_t kDictionaryKeys = 32;
constexpr std::size_t kDictionaryValues = 40;
constexpr std::size_t kManagedDictionaryBefore = 24;

}  // namespace

bool PythonObjects::has_flag(Object object, unsigned bit) {
  return (word(type_of(object) + kTypeFlags) >> bit & 1U) != 0;
}

std::string PythonObjects::class_name(Object object) {
  const std::uintptr_t letters = word(type_of(object) + kTypeName);
  std::string name;
  while (letters != 0 && name.size() < kMaxClassName &&
         memory_.load<char>(letters + name.size()) != 0) {
    name += memory_.load<char>(letters + name.size());
  }
  return name;
}

std::string PythonObjects::text(Object string) {
  if (!has_flag(string, kIsString)) {
    return {};
  }
  const StringState state(memory_.load<std::uint8_t>(string + PythonLayout::kStringState));
  const std::size_t length = std::min(word(string + PythonLayout::kLength), kMaxTextLength);
  if (state.is_compact && state.is_ascii) {
    std::string letters(length, ' ');
    memory_.read(string + layout_.ascii_data, std::as_writable_bytes(std::span(letters)));
    return letters;
  }
  std::u32string letters;
  for (std::size_t at = 0; at < length && state.is_compact && state.width <= 4; ++at) {
    char32_t letter = 0;
    memory_.read(string + layout_.wide_data + at * state.width,
                 std::as_writable_bytes(std::span(&letter, 1)).first(state.width));
    // Python holds the bytes of a path that are not UTF-8 as lone surrogates.
    const bool is_valid = letter < 0xd800 || (letter > 0xdfff && letter <= 0x10ffff);
    letters += is_valid ? letter : U'\ufffd';
  }
  return std::filesystem::path(letters).string();
}

std::uint32_t PythonObjects::number(Object integer) {
  return has_flag(integer, kIsInteger) ? memory_.load<std::uint32_t>(integer + kBody) : 0;
}

// From 3.14, a tuple has its hash before its items.
std::vector<PythonObjects::Object> PythonObjects::items(Object sequence) {
  const bool is_list = has_flag(sequence, kIsList);
  if (!is_list && !has_flag(sequence, kIsTuple)) {
    return {};
  }
  const std::uintptr_t first =
      is_list ? word(sequence + kBody) : sequence + kBody + (layout_.minor < 14 ? 0 : 8);
  std::vector<Object> all(std::min(word(sequence + PythonLayout::kLength), kMaxItems));
  memory_.read(first, std::as_writable_bytes(std::span(all)));
  return all;
}

// A dict's keys object has a head, a table of indices and then the entries. Instances share their
// keys, and keep the values apart.
std::vector<std::pair<PythonObjects::Object, PythonObjects::Object>> PythonObjects::entries(
    Object dictionary) {
  if (!has_flag(dictionary, kIsDictionary)) {
    return {};
  }
  return entries(word(dictionary + kDictionaryKeys), word(dictionary + kDictionaryValues));
}

std::vector<std::pair<PythonObjects::Object, PythonObjects::Object>> PythonObjects::entries(
    std::uintptr_t keys, std::uintptr_t values) {
  const std::uint64_t head = word(keys + 8);
  const bool is_old = layout_.minor < 11;
  const std::uint64_t old_index_bytes = head <= 0x7fff ? 2 : 4;
  const std::uintptr_t first = is_old ? keys + 40 + head * (head <= 0xff ? 1 : old_index_bytes)
                                      : keys + 32 + (std::uint64_t{1} << (head >> 8U & 31U));
  const bool has_hashes = is_old || (head >> 16U & 255U) == 0;
  std::size_t count = std::min(word(keys + (is_old ? 32 : 24)), kMaxItems);
  const bool values_have_head = values != 0 && layout_.minor >= 13;
  if (values_have_head) {
    count = std::min<std::size_t>(count, memory_.load<std::uint8_t>(values));
  }
  std::vector<std::pair<Object, Object>> all;
  for (std::size_t at = 0; at < count && !failed(); ++at) {
    const std::uintptr_t key = first + (has_hashes ? 24 * at + 8 : 16 * at);
    const std::uintptr_t place = values == 0 ? key + 8 : values + 8 * at;
    if (const Object its_value = word(place + (values_have_head ? 8 : 0)); its_value != 0) {
      all.emplace_back(word(key), its_value);
    }
  }
  return all;
}

PythonObjects::Object PythonObjects::value(Object dictionary, std::string_view key) {
  return value(entries(dictionary), key);
}

PythonObjects::Object PythonObjects::value(const std::vector<std::pair<Object, Object>>& entries,
                                           std::string_view key) {
  for (const auto& [its_key, its_value] : entries) {
    if (word(its_key + PythonLayout::kLength) == key.size() && text(its_key) == key) {
      return its_value;
    }
  }
  return 0;
}

// They lie before the dict's place in 3.11, in that place as an odd word in 3.12, and later within
// the object.
std::uintptr_t PythonObjects::values_without_dictionary(Object object, std::uintptr_t dictionary) {
  if (layout_.minor < 13) {
    return layout_.minor == 11 ? word(object - kManagedDictionaryBefore - 8) : dictionary + 1;
  }
  return has_flag(object, kHasInlineValues) ? object + word(type_of(object) + kTypeSize) : 0;
}

PythonObjects::Object PythonObjects::attribute(Object object, std::string_view name) {
  if (has_flag(object, kIsType)) {
    return value(word(object + kTypeDictionary), name);
  }
  if (layout_.minor >= 11 && has_flag(object, kHasManagedDictionary)) {
    const Object dictionary = word(object - kManagedDictionaryBefore);
    if (dictionary != 0 && dictionary % 2 == 0) {
      return value(dictionary, name);
    }
    const std::uintptr_t values = values_without_dictionary(object, dictionary);
    return values < kFirstAddress
               ? 0
               : value(entries(word(type_of(object) + layout_.threads.class_keys), values), name);
  }
  const auto offset = static_cast<std::intptr_t>(word(type_of(object) + kTypeDictionaryOffset));
  return offset > 0 ? value(word(object + offset), name) : 0;
}

}  // namespace utilyze::inspect

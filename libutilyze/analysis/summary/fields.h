// Merges, stores and reads any struct whose members are listed in kFields.
//
// A member is stored as its place in that list, its length and its bytes. A reader skips places
// that it does not know, and leaves absent members empty. So a list may only grow at its end.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>

#include "base/arithmetic.h"
#include "trace/bytes.h"

namespace utilyze::analysis::fields {

template <class Struct>
inline constexpr auto kFields = nullptr;

/// Numbers add up, a flag holds if either does, and text keeps the first that is not empty. These
/// two are for the numbers that merge otherwise.
enum class Rule : std::uint8_t { kMost, kLeastAboveZero };

template <Rule How, class Member>
struct Ruled {
  Member member;
};

template <class Member>
constexpr Ruled<Rule::kMost, Member> most(Member member) {
  return {member};
}

template <class Member>
constexpr Ruled<Rule::kLeastAboveZero, Member> least(Member member) {
  return {member};
}

template <class Member>
constexpr Member member_of(Member member) {
  return member;
}

template <Rule How, class Member>
constexpr Member member_of(Ruled<How, Member> field) {
  return field.member;
}

template <class T>
concept Keyed = requires { typename T::mapped_type; };

/// Calls `action(place, field)`.
template <class Struct, class Action>
void for_each_field(const Action& action) {
  std::uint64_t place = 0;
  std::apply([&](auto... field) { (action(++place, field), ...); }, kFields<Struct>);
}

template <class T>
void merge(T& sum, const T& more);

template <class Struct, class Member>
void merge_field(Struct& sum, const Struct& more, Member member) {
  merge(sum.*member, more.*member);
}

template <class Struct, Rule How, class Member>
void merge_field(Struct& sum, const Struct& more, Ruled<How, Member> field) {
  auto& own = sum.*field.member;
  const auto other = more.*field.member;
  own = How == Rule::kMost || own == 0 || other == 0 ? std::max(own, other) : std::min(own, other);
}

/// A struct that has add() for its own type merges by that.
template <class T>
void merge(T& sum, const T& more) {
  if constexpr (std::is_same_v<T, bool>) {
    sum = sum || more;
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    add_to(sum, more);
  } else if constexpr (std::is_same_v<T, double>) {
    sum += more;
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (sum.empty()) {
      sum = more;
    }
  } else if constexpr (Keyed<T>) {
    for (const auto& [key, value] : more) {
      merge(sum[key], value);
    }
  } else if constexpr (requires { sum.add(more); }) {
    sum.add(more);
  } else {
    for_each_field<T>([&](std::uint64_t, auto field) { merge_field(sum, more, field); });
  }
}

inline void put_bytes(std::string& out, const std::string& bytes) {
  trace::put_varint(out, bytes.size());
  out += bytes;
}

/// An empty value has no bytes.
template <class T>
std::string encode(const T& value) {
  std::string out;
  if constexpr (std::is_same_v<T, std::string>) {
    out = value;
  } else if constexpr (std::is_integral_v<T>) {
    if (value != T{}) {
      trace::put_varint(out, static_cast<std::uint64_t>(value));
    }
  } else if constexpr (std::is_same_v<T, double>) {
    if (value > 0) {
      trace::put_fixed(out,
                       std::bit_cast<std::uint32_t>(static_cast<float>(std::min(value, 1e38))));
    }
  } else if constexpr (Keyed<T>) {
    for (const auto& [key, entry] : value) {
      put_bytes(out, encode(key));
      put_bytes(out, encode(entry));
    }
  } else {
    for_each_field<T>([&](std::uint64_t place, auto field) {
      if (const std::string bytes = encode(value.*member_of(field)); !bytes.empty()) {
        trace::put_varint(out, place);
        put_bytes(out, bytes);
      }
    });
  }
  return out;
}

struct Decoder {
  template <class T>
  void decode(std::string_view bytes, T& value) {
    trace::ByteCursor in(bytes);  // NOLINT(misc-const-correctness): only text leaves it unread.
    if constexpr (std::is_same_v<T, std::string>) {
      value = take(bytes.size()) ? bytes : "";
    } else if constexpr (std::is_integral_v<T>) {
      value = bytes.empty() ? T{} : static_cast<T>(in.varint());
    } else if constexpr (std::is_same_v<T, double>) {
      value = bytes.empty() ? 0 : std::bit_cast<float>(in.fixed<std::uint32_t>());
      is_damaged = is_damaged || !std::isfinite(value) || value < 0;
    } else if constexpr (Keyed<T>) {
      while (!in.at_end() && take(kNodeBytes + sizeof(typename T::value_type))) {
        typename T::key_type key{};
        decode(in.bytes(in.varint()), key);
        decode(in.bytes(in.varint()), value.try_emplace(value.end(), std::move(key))->second);
      }
    } else {
      while (!in.at_end()) {
        const std::uint64_t stored = in.varint();
        const std::string_view part = in.bytes(in.varint());
        for_each_field<T>([&](std::uint64_t place, auto field) {
          if (place == stored) {
            decode(part, value.*member_of(field));
          }
        });
      }
    }
    is_damaged = is_damaged || in.failed();
  }

  bool take(std::uint64_t bytes) {
    is_too_large = is_too_large || bytes > memory_left;
    memory_left -= std::min(bytes, memory_left);
    return !is_too_large;
  }

  static constexpr std::uint64_t kNodeBytes = 48;

  std::uint64_t memory_left = 0;
  bool is_damaged = false;
  bool is_too_large = false;
};

}  // namespace utilyze::analysis::fields

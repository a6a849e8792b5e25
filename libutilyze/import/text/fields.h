// JSON values to field values. Each `read` leaves what the value should have been in its result, or
// an empty string on success.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utilyze/records.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"

namespace utilyze::text {

using Json = nlohmann::ordered_json;

inline std::string_view string_in(const Json& json) {
  return json.is_string() ? std::string_view(json.get_ref<const std::string&>()) : "";
}

template <std::unsigned_integral T>
std::string read(const Json& json, T& out) {
  // Signed 64 bits is the most that other tools take, and leaves room for "absent" in a column.
  constexpr std::uint64_t kMax = std::min<std::uint64_t>(std::numeric_limits<T>::max(),
                                                         std::numeric_limits<std::int64_t>::max());
  // Some writers give every number a fraction; beyond 2^53 such a number has lost its last digits.
  const double real = json.is_number_float() ? json.get<double>() : -1;
  const bool whole =
      json.is_number_unsigned() || (real >= 0 && real < 0x1p53 && real == std::floor(real));
  if (!whole || json.get<std::uint64_t>() > kMax) {
    return "a whole number from 0 to " + std::to_string(kMax);
  }
  out = json.get<T>();
  return {};
}

inline std::string read(const Json& json, bool& out) {
  out = json == true;
  return json.is_boolean() ? "" : "true or false";
}

template <class T>
std::string read(const Json& json, std::optional<T>& out) {
  return read(json, out.emplace());
}

inline std::string read(const Json& json, std::string_view& out) {
  out = string_in(json);
  return json.is_string() && out.size() <= trace::kMaxStringBytes ? ""
                                                                  : "a string of at most 1 MiB";
}

template <class T>
  requires std::is_enum_v<T>
std::string read(const Json& json, T& out) {
  const std::optional<T> named = enum_named<T>(string_in(json));
  out = named.value_or(out);
  return named ? "" : fmt::format("one of {}", fmt::join(enum_names(out), ", "));
}

inline std::string read(const Json& json, Processor& out) {
  const std::string_view name = string_in(json);
  if (const auto id =
          name.starts_with("gpu") ? parse_whole<DeviceId>(name.substr(3)) : std::nullopt) {
    out = Processor::gpu(*id);
    return {};
  }
  out = name == "cpu" ? Processor::cpu() : Processor{};
  return name == "cpu" || name == "unknown" ? "" : "cpu, gpu0, gpu1, ... or unknown";
}

inline std::string read(const Json& json, Dim3& out) {
  const bool good = json.is_array() && json.size() == 3 && read(json[0], out.x).empty() &&
                    read(json[1], out.y).empty() && read(json[2], out.z).empty();
  return good ? "" : "a list of three whole numbers";
}

inline std::string read_address(const Json& json, std::uint64_t& out) {
  const std::string_view text = string_in(json);
  const auto address = text.starts_with("0x") || text.starts_with("0X")
                           ? parse_whole<std::uint64_t>(text.substr(2), 16)
                           : std::nullopt;
  out = address.value_or(out);
  return address ? "" : "a hexadecimal string such as \"0x7f0000000000\"";
}

inline std::string read(const Json& json, std::vector<MetricValue>& out) {
  out.clear();
  bool good = json.is_object() && json.size() <= trace::kMaxMetrics;
  for (auto entry = json.begin(); good && entry != json.end(); ++entry) {
    good =
        (entry->is_number() || entry->is_null()) && entry.key().size() <= trace::kMaxMetricKeyBytes;
    if (entry->is_number()) {
      out.push_back({entry.key(), entry->get<double>()});
    }
  }
  return good ? "" : "an object of at most 64 numbers";
}

}  // namespace utilyze::text

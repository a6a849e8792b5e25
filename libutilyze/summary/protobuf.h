// Writes and reads the structs of schema.h as protocol buffers. An enum is stored as its name.
#pragma once

#include <array>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "summary/schema.h"
#include "trace/vocabulary.h"

namespace utilyze::summary {

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;
template <class T>
concept Packed = std::same_as<T, std::array<typename T::value_type, std::tuple_size_v<T>>>;

template <class Struct>
std::string to_message(Struct& value);

template <class T>
void write_field(protozero::pbf_writer& out, std::uint32_t number, T& value) {
  if constexpr (std::is_integral_v<T> || std::same_as<T, Processor::Kind>) {
    out.add_uint64(number, static_cast<std::uint64_t>(value));
  } else if constexpr (std::same_as<T, double>) {
    out.add_double(number, std::clamp(value, -1e38, 1e38));
  } else if constexpr (std::same_as<T, std::string>) {
    out.add_string(number, value);
  } else if constexpr (std::is_enum_v<T>) {
    out.add_string(number, std::string(name_of(value)));
  } else if constexpr (Optional<T>) {
    if (value) {
      write_field(out, number, *value);
    }
  } else if constexpr (List<T>) {
    for (auto& item : value) {
      write_field(out, number, item);
    }
  } else if constexpr (Keyed<T>) {
    for (std::pair<typename T::key_type, typename T::mapped_type> entry : value) {
      write_field(out, number, entry);
    }
  } else if constexpr (Packed<T>) {
    const std::vector<double> numbers(value.begin(), value.end());
    out.add_packed_double(number, numbers.begin(), numbers.end());
  } else if constexpr (std::same_as<T, CounterSums>) {
    // Its time, and then each metric's parts. Single precision keeps a thousandth of a point.
    std::vector<float> numbers{static_cast<float>(std::min(value.ns(), 1e38))};
    for (const CounterSums::Metric& metric : value.metrics()) {
      for (const auto part : CounterSums::kParts) {
        numbers.push_back(static_cast<float>(metric.*part));
      }
    }
    out.add_packed_float(number, numbers.begin(), numbers.end());
  } else {
    out.add_message(number, to_message(value));
  }
}

template <class Struct>
std::string to_message(Struct& value) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  for_each_field(value,
                 [&](std::uint32_t number, auto& member) { write_field(out, number, member); });
  return bytes;
}

template <class Struct>
void from_message(protozero::pbf_reader in, Struct& value, MemoryBudget& memory);

inline protozero::pbf_reader& expect(
    protozero::pbf_reader& in,
    protozero::pbf_wire_type type = protozero::pbf_wire_type::length_delimited) {
  return in.has_wire_type(type) ? in : throw Malformed();
}

inline CounterSums read_counter_sums(protozero::pbf_reader& in, MemoryBudget& memory) {
  const auto packed = expect(in).get_packed_float();
  const std::size_t count = packed.size() / CounterSums::kParts.size();
  if (packed.size() != 1 + count * CounterSums::kParts.size() || count > kMaxMetrics) {
    throw Malformed();
  }
  memory.take(count * sizeof(CounterSums::Metric));
  std::vector<CounterSums::Metric> metrics(count);
  auto next = packed.begin();
  const double ns = std::max(plausible(*next++), 0.0);
  for (CounterSums::Metric& metric : metrics) {
    for (const auto part : CounterSums::kParts) {
      metric.*part = std::clamp(plausible(*next++), 0.0, 100.0);
    }
    for (double* part : {&metric.exact_share, &metric.sampled_share, &metric.bound_share}) {
      *part = std::min(*part, 1.0);
    }
  }
  return {std::move(metrics), ns};
}

template <class T>
void read_field(protozero::pbf_reader& in, T& value, MemoryBudget& memory) {
  using enum protozero::pbf_wire_type;
  if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(expect(in, varint).get_uint64());
  } else if constexpr (std::same_as<T, Processor::Kind>) {
    const std::uint64_t kind = expect(in, varint).get_uint64();
    value = kind <= static_cast<std::uint64_t>(T::kGpu) ? static_cast<T>(kind) : T::kUnknown;
  } else if constexpr (std::same_as<T, double>) {
    value = plausible(expect(in, fixed64).get_double());
  } else if constexpr (std::same_as<T, std::string>) {
    value = expect(in).get_string();
    memory.take(value.size());
  } else if constexpr (std::is_enum_v<T>) {
    value = enum_named<T>(expect(in).get_string()).value_or(T{});
  } else if constexpr (Optional<T>) {
    read_field(in, value.emplace(), memory);
  } else if constexpr (List<T>) {
    memory.take(sizeof(typename T::value_type));
    read_field(in, value.emplace_back(), memory);
  } else if constexpr (Keyed<T>) {
    std::pair<typename T::key_type, typename T::mapped_type> entry;
    memory.take(sizeof(entry));
    read_field(in, entry, memory);
    value.insert(value.end(), std::move(entry));
  } else if constexpr (Packed<T>) {
    for (std::size_t place = 0; const double number : expect(in).get_packed_double()) {
      if (place < value.size()) {
        value.at(place++) = static_cast<T::value_type>(whole(plausible(number)));
      }
    }
  } else if constexpr (std::same_as<T, CounterSums>) {
    value = read_counter_sums(in, memory);
  } else {
    from_message(expect(in).get_message(), value, memory);
  }
}

/// Fields of a later release are skipped.
template <class Struct>
void from_message(protozero::pbf_reader in, Struct& value, MemoryBudget& memory) {
  while (in.next()) {
    bool is_known = false;
    for_each_field(value, [&, tag = in.tag()](std::uint32_t number, auto& member) {
      if (number == tag) {
        is_known = true;
        read_field(in, member, memory);
      }
    });
    if (!is_known) {
      in.skip();
    }
  }
}

}  // namespace utilyze::summary

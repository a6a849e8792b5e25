// How a value of each field type is stored in its column. A Cell keeps what the next row is coded
// against, and starts afresh in each chunk, so that every chunk decodes on its own.
#pragma once

#include <utilyze/records.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <limits>
#include <string>
#include <vector>

#include "base/text.h"
#include "trace/bytes.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"

namespace utilyze::trace {

template <class T>
T narrow(std::uint64_t value, ByteCursor& in) {
  if (value > std::uint64_t{std::numeric_limits<T>::max()}) {
    in.fail();
  }
  return static_cast<T>(value);
}

template <class T>
struct Cell;

template <std::unsigned_integral T>
struct Cell<T> {
  static void put(std::string& out, T value) { put_varint(out, value); }
  static T get(ByteCursor& in) { return narrow<T>(in.varint(), in); }
};

/// 0 for "absent", otherwise the value plus 1.
template <class T>
struct Cell<std::optional<T>> {
  static void put(std::string& out, std::optional<T> value) {
    put_varint(out, value ? std::uint64_t{*value} + 1 : 0);
  }
  // Out of line, the result would go through memory, which stalls the processor.
  [[gnu::always_inline]] static std::optional<T> get(ByteCursor& in) {
    const std::uint64_t code = in.varint();
    return code == 0 ? std::nullopt : std::optional(narrow<T>(code - 1, in));
  }
};

template <class T>
  requires std::is_enum_v<T>
struct Cell<T> {
  static void put(std::string& out, T value) { put_varint(out, static_cast<std::uint64_t>(value)); }
  static T get(ByteCursor& in) { return enum_from_number<T>(in.varint()); }
};

/// 0 unknown, 1 the CPU, n + 2 GPU n.
template <>
struct Cell<Processor> {
  static void put(std::string& out, Processor value) {
    put_varint(out, static_cast<std::uint64_t>(value.kind) + (value.is_gpu() ? value.device : 0));
  }
  static Processor get(ByteCursor& in) {
    const std::uint64_t code = in.varint();
    if (code >= 2) {
      return Processor::gpu(narrow<DeviceId>(code - 2, in));
    }
    return code == 1 ? Processor::cpu() : Processor{};
  }
};

template <>
struct Cell<Dim3> {
  static void put(std::string& out, Dim3 value) {
    for (const std::uint32_t extent : {value.x, value.y, value.z}) {
      put_varint(out, extent);
    }
  }
  static Dim3 get(ByteCursor& in) {
    using Extent = Cell<std::uint32_t>;
    return {Extent::get(in), Extent::get(in), Extent::get(in)};
  }
};

inline void put_string(std::string& out, std::string_view value, std::size_t limit) {
  const std::string valid = valid_utf8(value, limit);
  put_varint(out, valid.size() + 1);
  out += valid;
}

inline std::string_view get_string(ByteCursor& in, std::uint64_t code, std::size_t limit) {
  if (code - 1 > limit) {
    in.fail();
  }
  return in.bytes(code - 1);
}

/// 0 for "as in the previous row" (at first, empty), otherwise the length plus 1 and the bytes.
template <>
struct Cell<std::string_view> {
  void put(std::string& out, std::string_view value) {
    if (value == written) {
      put_varint(out, 0);
    } else {
      written = value;
      put_string(out, value, kMaxStringBytes);
    }
  }
  std::string_view get(ByteCursor& in) {
    if (const std::uint64_t code = in.varint(); code != 0) {
      read = get_string(in, code, kMaxStringBytes);
    }
    return read;
  }

  std::string written;
  std::string_view read;
};

/// The keys (0 for "as in the previous row", otherwise their number plus 1 and each string), then a
/// value per key: twice its thousandths if that is exact, otherwise 1 and an IEEE 754 double.
template <>
struct Cell<std::span<const MetricValue>> {
  void put(std::string& out, std::span<const MetricValue> metrics) {
    metrics = metrics.first(std::min(metrics.size(), kMaxMetrics));
    if (std::ranges::equal(metrics, keys, {}, &MetricValue::key)) {
      put_varint(out, 0);
    } else {
      keys.clear();
      put_varint(out, metrics.size() + 1);
      for (const MetricValue& metric : metrics) {
        put_string(out, keys.emplace_back(metric.key), kMaxMetricKeyBytes);
      }
    }
    for (const MetricValue& metric : metrics) {
      const double thousandths = std::round(metric.value * 1000);
      if (thousandths >= 0 && thousandths < 1e15 && thousandths / 1000 == metric.value) {
        put_varint(out, static_cast<std::uint64_t>(thousandths) * 2);
      } else {
        put_varint(out, 1);
        put_fixed(out, std::bit_cast<std::uint64_t>(metric.value));
      }
    }
  }

  std::span<const MetricValue> get(ByteCursor& in) {
    if (const std::uint64_t code = in.varint(); code > kMaxMetrics + 1) {
      in.fail();
    } else if (code != 0) {
      row.resize(code - 1);
      for (MetricValue& metric : row) {
        metric.key = get_string(in, in.varint(), kMaxMetricKeyBytes);
      }
    }
    for (MetricValue& metric : row) {
      const std::uint64_t code = in.varint();
      metric.value = code == 1 ? std::bit_cast<double>(in.fixed<std::uint64_t>())
                               : static_cast<double>(code >> 1U) / 1000;
    }
    return row;
  }

  std::vector<std::string> keys;
  std::vector<MetricValue> row;
};

/// A shape is stored as its id. Reading it back needs the file's shapes: see RowDecoder.
template <>
struct Cell<const Shape*> {
  static void put(std::string& out, const Shape* shape) { put_varint(out, shape->id); }
};

}  // namespace utilyze::trace

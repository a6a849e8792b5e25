#include "import/text/writer.h"

#include <nlohmann/json.hpp>

#include "import/common/record_handler.h"
#include "trace/schema.h"
#include "trace/vocabulary.h"

namespace utilyze::import {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json to_json(const T& value) {
  if constexpr (std::is_enum_v<T> || std::is_same_v<T, Processor>) {
    return name_of(value);
  } else {
    return value;
  }
}

template <class T>
Json to_json(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(Dim3 value) { return {value.x, value.y, value.z}; }

Json to_json(std::span<const MetricValue> metrics) {
  Json object = Json::object();
  for (const MetricValue& metric : metrics) {
    object[std::string(metric.key)] = metric.value;
  }
  return object;
}

template <class Record>
void add_fields(const Record& record, Json& line) {
  trace::for_each_field<Record>([&]<class F>(const F& field) {
    const auto& value = record.*field.member;
    if constexpr (std::is_same_v<typename F::Type, const Shape*>) {
      add_fields(*value, line);
    } else {
      if constexpr (std::equality_comparable<typename F::Type>) {
        if ((field.need == trace::Need::kOptional && value == typename F::Type{}) ||
            (std::is_same_v<Record, Shape> && field.name == "id")) {
          return;
        }
      }
      if constexpr (F::kCoding == trace::Coding::kAddress) {
        line[std::string(field.name)] = hexadecimal(value);
      } else {
        line[std::string(field.name)] = to_json(value);
      }
    }
  });
}

}  // namespace

std::unique_ptr<Visitor> make_text_writer(std::ostream& out) {
  const auto write = [&out]<class Record>(const Record& record) {
    Json line = Json::object();
    line["type"] = trace::kSchema<Record>.name;
    add_fields(record, line);
    // ASCII only, so that no name can drive a terminal.
    out << line.dump(-1, ' ', true, Json::error_handler_t::replace) << '\n';
  };
  return std::make_unique<RecordHandler<decltype(write)>>(write);
}

}  // namespace utilyze::import

// Building blocks of the JSON reports.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <ostream>

#include "report/report.h"
#include "trace/vocabulary.h"

namespace utilyze::render {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline double rounded(double value) { return std::round(value * 1000) / 1000; }

inline Json rounded_or_null(std::optional<double> value) {
  return value ? Json(rounded(*value)) : Json();
}

inline Json value_json(const std::optional<Value>& value) {
  if (!value) {
    return {};
  }
  return {{"pct", rounded(value->pct)},
          {"source", name_of(value->source)},
          {"error", rounded_or_null(value->error)}};
}

inline Json place_json(const SourceLine& at) {
  return {{"file", or_null(at.file)},
          {"line", at.line == 0 ? Json() : Json(at.line)},
          {"function", or_null(at.function)}};
}

/// `key` names the amount.
inline Json shares_json(const std::vector<LineShare>& lines, const char* key) {
  Json list = Json::array();
  for (const LineShare& line : lines) {
    list.emplace_back(place_json(line.at))[key] = line.amount;
  }
  return list;
}

template <class Rows, class ToJson>
Json list_of(const Rows& rows, const ToJson& to_json) {
  Json list = Json::array();
  for (const auto& row : rows) {
    list.push_back(to_json(row));
  }
  return list;
}

/// ASCII only, so that no name can drive a terminal.
inline void write_document(const Json& document, std::ostream& out, bool on_one_line = false) {
  out << document.dump(on_one_line ? -1 : 1, ' ', true, Json::error_handler_t::replace) << '\n';
}

}  // namespace utilyze::render

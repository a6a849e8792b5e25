// A whole trace in memory, for tests to look at.
#pragma once

#include <utilyze/reader.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trace/schema.h"
#include "trace/shape_table.h"

namespace utilyze::test {

class Recorded : public trace::UniformVisitor<Recorded> {
 public:
  /// Throws if the file cannot be opened.
  explicit Recorded(const std::string& path);
  explicit Recorded(TraceReader& reader) { reader.read_all(*this); }

  /// Keeps a copy that owns its strings.
  template <class Record>
  void handle(Record record) {
    trace::for_each_field<Record>([&](const auto& field) { own(record.*field.member); });
    std::get<std::vector<Record>>(records_).push_back(record);
  }

  template <class Record>
  [[nodiscard]] const std::vector<Record>& all() const {
    return std::get<std::vector<Record>>(records_);
  }

  /// How many kernels, or measurements, there are of each name.
  template <class Record = Kernel>
  [[nodiscard]] std::map<std::string, int> counts() const {
    std::map<std::string, int> counts;
    for (const Record& record : all<Record>()) {
      ++counts[std::string(record.shape->name)];
    }
    return counts;
  }

  /// The sum of each kind; -1 if its size is unknown.
  [[nodiscard]] std::map<std::string, std::int64_t> losses() const;

  /// "source/code" of each.
  [[nodiscard]] std::vector<std::string> notices() const;

 private:
  template <class... Records>
  using Lists = std::tuple<std::vector<Records>...>;

  template <class T>
  void own(T& /*plain*/) {}
  void own(std::string_view& text) { text = strings_.emplace_back(text); }
  void own(const Shape*& shape) { shape = shapes_.intern(*shape); }
  void own(std::span<const MetricValue>& metrics);

  trace::WithAllRecords<Lists> records_;
  std::deque<std::string> strings_;
  std::deque<std::vector<MetricValue>> metrics_;
  trace::ShapeTable shapes_;
};

/// NaN if it is not there.
double value_of(std::span<const MetricValue> metrics, std::string_view key);

/// The bytes of a finished trace of what `fill` delivers. `fill` gets a function that flushes.
std::string encode(const std::function<void(Visitor&, const std::function<void()>& flush)>& fill);

}  // namespace utilyze::test

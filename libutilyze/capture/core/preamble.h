// The records that a trace needs whenever it begins: a later segment, or a recording on request.
#pragma once

#include <utilyze/records.h>

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/schema.h"

namespace utilyze::capture {

/// Its size is bounded by that of the frame table and by the limit on notices.
class Preamble {
 public:
  template <class Record>
  void note(const Record& record) {
    if constexpr (std::is_same_v<Record, Process> || std::is_same_v<Record, Device> ||
                  std::is_same_v<Record, Frame> || std::is_same_v<Record, Notice>) {
      Record& kept = std::get<std::vector<Record>>(records_).emplace_back(record);
      trace::for_each_field<Record>([&](const auto& field) { own(kept.*field.member); });
    }
  }

  void write(Visitor& out) const {
    const auto write_all = [&](const auto& records) {
      for (const auto& record : records) {
        trace::deliver(out, record);
      }
    };
    std::apply([&](const auto&... records) { (write_all(records), ...); }, records_);
  }

 private:
  void own(std::string_view& text) { text = *texts_.emplace(text).first; }
  static void own(const auto& /*number*/) {}

  std::set<std::string> texts_;
  std::tuple<std::vector<Process>, std::vector<Device>, std::vector<Frame>, std::vector<Notice>>
      records_;
};

}  // namespace utilyze::capture

// The records that a trace needs whenever it begins: a later segment, or a recording on request.
#pragma once

#include <utilyze/records.h>

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/schema.h"

namespace utilyze::capture {

/// Its size is bounded by that of the frame table and by the limits on notices and threads.
class Preamble {
 public:
  template <class Record>
  void note(const Record& record) {
    if constexpr (std::is_same_v<Record, Process> || std::is_same_v<Record, Device> ||
                  std::is_same_v<Record, Frame> || std::is_same_v<Record, Notice>) {
      Record& kept = std::get<std::vector<Record>>(records_).emplace_back(record);
      trace::for_each_field<Record>([&](const auto& field) { own(kept.*field.member); });
    } else if constexpr (std::is_same_v<Record, Thread>) {
      // A server may start a thread for each request. Its first ones are those that last.
      if (threads_.size() >= kMaxThreads && !threads_.contains(record.id)) {
        threads_.erase(std::next(threads_.begin(), kMaxThreads / 2));
      }
      threads_[record.id] = {record, std::string(record.name)};
    }
  }

  void write(Visitor& out) const {
    const auto write_all = [&](const auto& records) {
      for (const auto& record : records) {
        trace::deliver(out, record);
      }
    };
    std::apply([&](const auto&... records) { (write_all(records), ...); }, records_);
    for (const auto& [id, named] : threads_) {
      out.on_thread({id, named.second, named.first.knows_gil, named.first.is_child});
    }
  }

 private:
  static constexpr std::size_t kMaxThreads = 1024;

  void own(std::string_view& text) { text = *texts_.emplace(text).first; }
  static void own(const auto& /*number*/) {}

  std::set<std::string> texts_;
  std::map<std::uint64_t, std::pair<Thread, std::string>> threads_;
  std::tuple<std::vector<Process>, std::vector<Device>, std::vector<Frame>, std::vector<Notice>>
      records_;
};

}  // namespace utilyze::capture

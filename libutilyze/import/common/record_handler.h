#pragma once

#include <type_traits>
#include <utility>

#include "trace/schema.h"

namespace utilyze::import {

template <class Record, class... Types>
inline constexpr bool kIsOneOf = (std::is_same_v<Record, Types> || ...);

/// A Visitor that passes each record to the one of its lambdas that takes it, if there is one.
template <class... Actions>
class RecordHandler : public trace::UniformVisitor<RecordHandler<Actions...>>, Actions... {
 public:
  explicit RecordHandler(Actions... actions) : Actions(std::move(actions))... {}

  template <class Record>
  void handle(const Record& record) {
    if constexpr ((std::is_invocable_v<Actions, const Record&> || ...)) {
      (*this)(record);
    }
  }

 private:
  using Actions::operator()...;
};

/// An instant ends when it starts.
template <trace::Timed Record>
Time end_of(const Record& record) {
  if constexpr (requires { record.end; }) {
    return record.end;
  } else {
    return record.start;
  }
}

}  // namespace utilyze::import

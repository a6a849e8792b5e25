#pragma once

#include <utility>

#include "trace/schema.h"

namespace utilyze::import {

/// A Visitor that passes records of every type to one generic lambda.
template <class Action>
class RecordHandler : public trace::UniformVisitor<RecordHandler<Action>> {
 public:
  explicit RecordHandler(Action action) : handle(std::move(action)) {}

  Action handle;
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

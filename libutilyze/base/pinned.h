#pragma once

namespace utilyze {

/// A base for classes whose objects can be neither copied nor moved.
class Pinned {
 public:
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace utilyze

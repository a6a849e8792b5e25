// Streams a trace in Chrome's JSON format, holding one event at a time.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "import/common/input_stream.h"

namespace utilyze::import::chrome {

/// The scalars in one JSON object, as written, by path: "ts", "args/device", "args/grid/0".
/// Strings and numbers are alike here, as some writers quote their numbers.
class Fields {
 public:
  /// Empty if it is absent.
  [[nodiscard]] std::string_view text(std::string_view path) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view path) const;
  /// For a value in microseconds.
  [[nodiscard]] std::optional<std::int64_t> nanoseconds(std::string_view path) const;

  void add(std::string_view path, std::string_view value);
  void clear() { used_ = 0; }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;  ///< Reused, with their capacity.
  std::size_t used_ = 0;
};

class Listener : Pinned {
 public:
  virtual ~Listener() = default;

  /// An element of "traceEvents" or of a bare array. It has no fields if it is no object.
  virtual void on_event(const Fields& event) = 0;
  /// An element of any other top-level array.
  virtual void on_element(std::string_view array, const Fields& element) = 0;
  /// Any other scalar, such as "distributedInfo/rank".
  virtual void on_value(std::string_view path, std::string_view value) = 0;
  /// An event that is not valid JSON, with the fields that came before its flaw.
  virtual void on_malformed_event(const Fields& start) = 0;
  /// A flaw that cost no event.
  virtual void on_malformed_metadata() = 0;
};

/// nlohmann's message for a syntax error, as "line 3, column 7: syntax error ...".
std::string describe_json_error(std::size_t byte, std::string_view what);

enum class Ending : std::uint8_t { kWhole, kCutOff };

/// After malformed JSON it goes on at the next event, or the next of `top_level_keys`. It fails,
/// with a line and a column, only if it then finds no event at all.
Result<Ending> parse(InputStream& in, std::span<const std::string_view> top_level_keys,
                     Listener& listener);

}  // namespace utilyze::import::chrome

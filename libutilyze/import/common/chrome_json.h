// Streams a trace in Chrome's JSON format, holding one event at a time.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "import/common/input_stream.h"

namespace utilyze::import::chrome {

/// The scalars in one JSON object, as written, by path: "ts", "args/device", "args/grid/0".
/// Strings and numbers are alike here, as some writers quote their numbers. The lists that describe
/// an operator's inputs are one text each, with "|" between the inputs: "[141,512]|[]".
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

/// The part of nlohmann's SAX interface that only reduces it to `Walker`'s open(), close(),
/// scalar() and name(), with every scalar as it was written.
template <class Walker>
class TextSax {
 public:
  bool null() { return walker().scalar({}); }
  bool boolean(bool value) { return walker().scalar(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return string(std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return string(std::to_string(value)); }
  bool number_float(double /*rounded*/, const std::string& text) { return string(text); }
  bool binary(const auto& /*never*/) { return null(); }
  bool start_object(std::size_t /*size*/) { return walker().open(false); }
  bool start_array(std::size_t /*size*/) { return walker().open(true); }
  bool end_object() { return walker().close(); }
  bool end_array() { return walker().close(); }

  // The parser keeps every byte since the last string or number, for its error messages.
  bool string(const std::string& text) {
    in_.expect_token();
    return walker().scalar(text);
  }

  bool key(std::string_view text) {
    constexpr std::size_t kMaxKeyBytes = 64;
    in_.expect_token();
    walker().name(text.substr(0, kMaxKeyBytes));
    return true;
  }

  bool parse_error(std::size_t byte, const std::string& /*token*/, const std::exception& error) {
    // After a restart, lines and columns no longer count from the file's start.
    if (problem.empty()) {
      problem = describe_json_error(byte, error.what());
    }
    return false;
  }

  std::string problem;  ///< The first one.

 private:
  friend Walker;
  explicit TextSax(InputStream& in) : in_(in) { in_.expect_token(); }
  Walker& walker() { return static_cast<Walker&>(*this); }

  InputStream& in_;
};

enum class Ending : std::uint8_t { kWhole, kCutOff };

/// After malformed JSON it goes on at the next event, or the next of `top_level_keys`. It fails,
/// with a line and a column, only if it then finds no event at all.
Result<Ending> parse(InputStream& in, std::span<const std::string_view> top_level_keys,
                     Listener& listener);

}  // namespace utilyze::import::chrome

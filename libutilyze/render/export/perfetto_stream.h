// Writes Perfetto's protobuf trace format: tracks, and the events on them.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

namespace utilyze::render {

using TrackId = std::uint64_t;
enum class TrackKind : std::uint8_t { kSlices, kCounter };

/// All text that it is given is made printable, and so valid UTF-8.
class PerfettoStream {
 public:
  /// A slice's name and arguments, encoded. Parts are joined with +.
  using Details = std::string;

  explicit PerfettoStream(std::ostream& out);

  /// Perfetto groups tracks by process, and tells processes apart by pid.
  TrackId add_group(std::uint32_t pid, std::string_view name);
  TrackId add_track(TrackId group, std::string_view name, TrackKind kind = TrackKind::kSlices);

  /// Slices of one track must come in order of start, and nest or not overlap.
  void slice(TrackId track, Time start, Time end, const Details& details);
  void value(TrackId counter, Time time, double value);

  // The "common" forms store their text once, and remember it: they are not for text of which each
  // event may have its own.
  static Details name(std::string_view text);
  Details common_name(std::string_view text);
  Details text(std::string_view key, std::string_view text);
  Details common_text(std::string_view key, std::string_view text);
  Details real(std::string_view key, double value);
  /// An unknown value adds no argument.
  Details number(std::string_view key, std::optional<std::uint64_t> value);
  Details address(std::uint64_t value);

  [[nodiscard]] bool ok() const { return out_.good(); }

 private:
  template <class Fill>
  void packet(const Fill& fill);
  template <class Fill>
  TrackId describe(const Fill& fill);
  template <class Fill>
  Details argument(std::string_view key, const Fill& fill);
  void event(TrackId track, Time time, std::uint32_t type, const Details& details);
  std::uint64_t intern(std::uint32_t table, std::string_view text);

  std::ostream& out_;
  std::string buffer_;
  TrackId last_track_ = 0;
  std::map<std::uint32_t, std::map<std::string, std::uint64_t, std::less<>>> interned_;
};

}  // namespace utilyze::render

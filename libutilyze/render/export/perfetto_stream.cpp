#include "render/export/perfetto_stream.h"

#include <protozero/pbf_writer.hpp>

#include "base/text.h"

namespace utilyze::render {
namespace {

using Message = protozero::pbf_writer;

// The numbers of Perfetto's protos/perfetto/trace/perfetto_trace.proto, by message.
constexpr std::uint32_t kTracePacket = 1;
namespace trace_packet {
constexpr std::uint32_t kTimestamp = 8;
constexpr std::uint32_t kSequenceId = 10;
constexpr std::uint32_t kTrackEvent = 11;
constexpr std::uint32_t kInternedData = 12;
constexpr std::uint32_t kSequenceFlags = 13;
constexpr std::uint32_t kTrackDescriptor = 60;
constexpr std::uint32_t kFlagStateCleared = 1;
constexpr std::uint32_t kFlagNeedsState = 2;
}  // namespace trace_packet
namespace track_descriptor {
constexpr std::uint32_t kUuid = 1;
constexpr std::uint32_t kName = 2;
constexpr std::uint32_t kProcess = 3;
constexpr std::uint32_t kParentUuid = 5;
constexpr std::uint32_t kCounter = 8;
}  // namespace track_descriptor
namespace process_descriptor {
constexpr std::uint32_t kPid = 1;
constexpr std::uint32_t kName = 6;
}  // namespace process_descriptor
namespace track_event {
constexpr std::uint32_t kAnnotation = 4;
constexpr std::uint32_t kType = 9;
constexpr std::uint32_t kNameIid = 10;
constexpr std::uint32_t kTrackUuid = 11;
constexpr std::uint32_t kName = 23;
constexpr std::uint32_t kDoubleCounterValue = 44;
constexpr std::uint32_t kTypeBegin = 1;
constexpr std::uint32_t kTypeEnd = 2;
constexpr std::uint32_t kTypeInstant = 3;
constexpr std::uint32_t kTypeCounter = 4;
}  // namespace track_event
namespace debug_annotation {
constexpr std::uint32_t kNameIid = 1;
constexpr std::uint32_t kUint = 3;
constexpr std::uint32_t kDouble = 5;
constexpr std::uint32_t kString = 6;
constexpr std::uint32_t kPointer = 7;
constexpr std::uint32_t kStringIid = 17;
}  // namespace debug_annotation
namespace interned_data {
constexpr std::uint32_t kEventNames = 2;
constexpr std::uint32_t kAnnotationNames = 3;
constexpr std::uint32_t kAnnotationStrings = 29;
constexpr std::uint32_t kEntryIid = 1;
constexpr std::uint32_t kEntryText = 2;
}  // namespace interned_data

template <class Fill>
std::string encoded(const Fill& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  return bytes;
}

}  // namespace

template <class Fill>
void PerfettoStream::packet(const Fill& fill) {
  buffer_.clear();
  {
    Message trace(buffer_);
    Message message(trace, kTracePacket);
    message.add_uint32(trace_packet::kSequenceId, 1);
    fill(message);
  }
  out_ << buffer_;
}

template <class Fill>
TrackId PerfettoStream::describe(const Fill& fill) {
  packet([&](Message& message) {
    Message track(message, trace_packet::kTrackDescriptor);
    track.add_uint64(track_descriptor::kUuid, ++last_track_);
    fill(track);
  });
  return last_track_;
}

template <class Fill>
PerfettoStream::Details PerfettoStream::argument(std::string_view key, const Fill& fill) {
  return encoded([&](Message& details) {
    Message annotation(details, track_event::kAnnotation);
    annotation.add_uint64(debug_annotation::kNameIid, intern(interned_data::kAnnotationNames, key));
    fill(annotation);
  });
}

PerfettoStream::PerfettoStream(std::ostream& out) : out_(out) {
  packet([](Message& message) {
    message.add_uint32(trace_packet::kSequenceFlags, trace_packet::kFlagStateCleared);
  });
}

TrackId PerfettoStream::add_group(std::uint32_t pid, std::string_view name) {
  return describe([&](Message& track) {
    Message process(track, track_descriptor::kProcess);
    process.add_int32(process_descriptor::kPid, static_cast<std::int32_t>(pid));
    process.add_string(process_descriptor::kName, printable(name));
  });
}

TrackId PerfettoStream::add_track(TrackId group, std::string_view name, TrackKind kind) {
  return describe([&](Message& track) {
    track.add_uint64(track_descriptor::kParentUuid, group);
    track.add_string(track_descriptor::kName, printable(name));
    if (kind == TrackKind::kCounter) {
      track.add_message(track_descriptor::kCounter, std::string());
    }
  });
}

void PerfettoStream::event(TrackId track, Time time, std::uint32_t type, const Details& details) {
  // In protobuf, the fields of one message can simply be put end to end.
  const std::string body = details + encoded([&](Message& head) {
                             head.add_uint32(track_event::kType, type);
                             head.add_uint64(track_event::kTrackUuid, track);
                           });
  packet([&](Message& message) {
    message.add_uint64(trace_packet::kTimestamp, time);
    message.add_uint32(trace_packet::kSequenceFlags, trace_packet::kFlagNeedsState);
    message.add_message(trace_packet::kTrackEvent, body);
  });
}

void PerfettoStream::slice(TrackId track, Time start, Time end, const Details& details) {
  event(track, start, start == end ? track_event::kTypeInstant : track_event::kTypeBegin, details);
  // Perfetto sorts events by time and keeps the order of ties, so the end can be written early.
  if (start != end) {
    event(track, end, track_event::kTypeEnd, {});
  }
}

void PerfettoStream::value(TrackId counter, Time time, double value) {
  event(counter, time, track_event::kTypeCounter, encoded([&](Message& details) {
          details.add_double(track_event::kDoubleCounterValue, value);
        }));
}

std::uint64_t PerfettoStream::intern(std::uint32_t table, std::string_view text) {
  auto& ids = interned_[table];
  if (const auto found = ids.find(text); found != ids.end()) {
    return found->second;
  }
  const std::uint64_t id = ids.size() + 1;
  ids.emplace(text, id);
  packet([&](Message& message) {
    Message data(message, trace_packet::kInternedData);
    Message entry(data, table);
    entry.add_uint64(interned_data::kEntryIid, id);
    entry.add_string(interned_data::kEntryText, printable(text));
  });
  return id;
}

PerfettoStream::Details PerfettoStream::name(std::string_view text) {
  return encoded([&](Message& out) { out.add_string(track_event::kName, printable(text)); });
}

PerfettoStream::Details PerfettoStream::common_name(std::string_view text) {
  const std::uint64_t id = intern(interned_data::kEventNames, text);
  return encoded([&](Message& out) { out.add_uint64(track_event::kNameIid, id); });
}

PerfettoStream::Details PerfettoStream::text(std::string_view key, std::string_view text) {
  return text.empty() ? Details() : argument(key, [&](Message& out) {
    out.add_string(debug_annotation::kString, printable(text));
  });
}

PerfettoStream::Details PerfettoStream::common_text(std::string_view key, std::string_view text) {
  const std::uint64_t id = intern(interned_data::kAnnotationStrings, text);
  return argument(key, [&](Message& out) { out.add_uint64(debug_annotation::kStringIid, id); });
}

PerfettoStream::Details PerfettoStream::real(std::string_view key, double value) {
  return argument(key, [&](Message& out) { out.add_double(debug_annotation::kDouble, value); });
}

PerfettoStream::Details PerfettoStream::number(std::string_view key,
                                               std::optional<std::uint64_t> value) {
  return value
             ? argument(key, [&](Message& out) { out.add_uint64(debug_annotation::kUint, *value); })
             : Details();
}

PerfettoStream::Details PerfettoStream::address(std::uint64_t value) {
  return value == 0 ? Details() : argument("address", [&](Message& out) {
    out.add_uint64(debug_annotation::kPointer, value);
  });
}

}  // namespace utilyze::render

// What `utilyze record` and a process with the library say to each other. They may be of different
// releases, so a word never changes, fields are only appended, and unknown words are ignored.
#pragma once

#include <string_view>

namespace utilyze::request {

/// Each process listens on a name that begins so.
inline constexpr std::string_view kSocketPrefix = "utilyze-requests/";

/// The process greets with its host, its program, its job, its rank, and its element of a job
/// array.
inline constexpr const char* kHello = "hello";
/// The request, with its length, and how long the process is to wait after kLasting. Both are in
/// nanoseconds.
inline constexpr const char* kRecord = "record";
/// Comes before anything is traced, with the reason, if CUPTI will have to stay attached.
inline constexpr const char* kLasting = "lasting";
/// Ends the recording early.
inline constexpr const char* kEnd = "end";
/// One Python thread: "before" or "after" the recording, then the file, line and function of each
/// frame, innermost first. The main thread comes first.
inline constexpr const char* kThread = "thread";
inline constexpr const char* kBefore = "before";
inline constexpr const char* kAfter = "after";
/// The trace's next bytes.
inline constexpr const char* kTrace = "trace";
/// The last message. It has a reason if nothing could be recorded.
inline constexpr const char* kDone = "done";

}  // namespace utilyze::request

// A file or pipe as a stream of bytes, gunzipped if it is gzipped.
#pragma once

#include <utilyze/status.h>

#include <limits>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>

#include "base/file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace utilyze::import {

/// The longest line of the text form, and the longest value in any other JSON.
inline constexpr std::size_t kMaxTokenBytes = 16U << 20U;

class InputStream : public std::streambuf {
 public:
  explicit InputStream(File file);

  /// The next bytes, without consuming them: a whole block at the start of the stream, and none
  /// only at its end.
  std::string_view peek();
  void consume(std::size_t count) { gbump(static_cast<int>(count)); }

  /// Consumes the rest of the stream.
  Status copy_to(const File& file);

  /// Ends the stream with a failure if it goes on for much more than kMaxTokenBytes without another
  /// call. For a parser that keeps all it reads until a token is complete.
  void expect_token() { token_deadline_ = delivered_ + kMaxTokenBytes; }

  /// Once the stream has ended: whether its gzip data stopped short.
  [[nodiscard]] bool cut_off() const { return cut_off_; }

  /// Once the stream has ended: any other failure that ended it early.
  [[nodiscard]] const Status& status() const { return status_; }

 protected:
  int_type underflow() override;

 private:
  [[nodiscard]] Status check_limits() const;

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string block_;
  std::uint64_t delivered_ = 0;
  std::uint64_t token_deadline_ = std::numeric_limits<std::uint64_t>::max();
  bool cut_off_ = false;
  Status status_;
};

}  // namespace utilyze::import

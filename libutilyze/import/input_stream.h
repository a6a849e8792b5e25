// A file or pipe as a stream of bytes, gunzipped if it is gzipped.
#pragma once

#include <utilyze/status.h>

#include <memory>
#include <streambuf>
#include <string>
#include <string_view>

#include "trace/file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace utilyze::import {

class InputStream : public std::streambuf {
 public:
  explicit InputStream(trace::File file);

  /// The next bytes, without consuming them: a whole block at the start of the stream, and none
  /// only at its end.
  std::string_view peek();
  void consume(std::size_t count) { gbump(static_cast<int>(count)); }

  /// Consumes the rest of the stream.
  Status copy_to(const trace::File& file);

  [[nodiscard]] bool gzipped() const;

  /// Once the stream has ended: whether its gzip data stopped short.
  [[nodiscard]] bool cut_off() const { return cut_off_; }

  /// Once the stream has ended: any other failure that ended it early.
  [[nodiscard]] const Status& status() const { return status_; }

 protected:
  int_type underflow() override;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string block_;
  bool cut_off_ = false;
  Status status_;
};

}  // namespace utilyze::import

#include "import/common/input_stream.h"

#include <zlib.h>

#include "trace/expansion.h"

namespace utilyze::import {
namespace {

constexpr unsigned kBlockBytes = 1U << 16U;

}  // namespace

InputStream::InputStream(File file)
    : file_(gzdopen(file.release(), "rb"), gzclose), block_(kBlockBytes, '\0') {
  if (!file_) {
    throw std::bad_alloc();
  }
}

std::string_view InputStream::peek() {
  sgetc();
  return {gptr(), egptr()};
}

Status InputStream::copy_to(const File& file) {
  for (std::string_view block = peek(); !block.empty(); block = peek()) {
    UTILYZE_TRY(write_all(file.descriptor(), block));
    consume(block.size());
  }
  return status_;
}

Status InputStream::check_limits() const {
  if (delivered_ > token_deadline_) {
    return Status::error("the value at about byte " +
                         std::to_string(token_deadline_ - kMaxTokenBytes) +
                         " is longer than 16 MiB");
  }
  // A pipe has no offset, and could as well deliver any amount without gzip.
  if (const z_off_t stored = gzoffset(file_.get());
      stored >= 0 && delivered_ > trace::most_expanded(stored)) {
    return trace::expands_too_far("its gzip data");
  }
  return {};
}

InputStream::int_type InputStream::underflow() {
  if (status_.ok()) {
    status_ = check_limits();
  }
  if (!status_.ok()) {
    return traits_type::eof();
  }
  const int got = gzread(file_.get(), block_.data(), kBlockBytes);
  if (got > 0) {
    delivered_ += got;
    setg(block_.data(), block_.data(), block_.data() + got);
    return traits_type::to_int_type(block_.front());
  }
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_BUF_ERROR) {
    cut_off_ = true;
  } else if (error == Z_ERRNO) {
    status_ = errno_status("cannot be read");
  } else if (error != Z_OK) {
    status_ = Status::error("its gzip data is damaged");
  }
  return traits_type::eof();
}

}  // namespace utilyze::import

#include "analysis/ranks/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace utilyze::analysis {
namespace {

constexpr std::size_t kMaxInMemory = 4U << 20U;

}  // namespace

std::uint64_t Spool::append(std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (rest_.size() + bytes.size() > kMaxInMemory && !has_failed_) {
    if (std::string path = temporary_name(); file_.descriptor() < 0) {
      file_ = File(mkostemp(path.data(), O_CLOEXEC));
      has_failed_ = file_.descriptor() < 0 || unlink(path.c_str()) != 0;
    }
    has_failed_ = has_failed_ || !write_all(file_.descriptor(), rest_).ok();
    if (!has_failed_) {
      in_file_ += rest_.size();
      rest_.clear();
    }
  }
  rest_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return in_file_ + rest_.size() - bytes.size();
}

void Spool::read(std::uint64_t place, std::span<std::byte> out) const {
  const std::scoped_lock lock(mutex_);
  const std::string bytes = place < in_file_ ? file_.read_at(place, out.size())
                                             : rest_.substr(place - in_file_, out.size());
  std::memcpy(out.data(), bytes.data(), bytes.size());
}

}  // namespace utilyze::analysis

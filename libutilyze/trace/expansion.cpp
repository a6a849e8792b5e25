#include "trace/expansion.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <unordered_set>

namespace utilyze::trace {
namespace {

constexpr std::uint64_t kBytesPerDescription = 128;
/// Shapes share a name's memory, but each of them has it hashed and compared.
constexpr std::uint64_t kRepeatsPerName = 64;

class Tally {
 public:
  explicit Tally(GrowingFile& file) : file_(file) {}

  [[nodiscard]] bool within_limit() const { return total_ <= most_expanded(file_.size()); }

  void add(const ChunkLocation& chunk) {
    // Damage can make chunks overlap, so even what is stored may be more than the file.
    total_ += chunk.header.stored_size;
    add_rows<Process>(chunk);
    add_rows<Device>(chunk);
    add_rows<Shape>(chunk);
    add_rows<Frame>(chunk);
    add_rows<UmAllocation>(chunk);
    add_rows<Loss>(chunk);
    add_rows<Notice>(chunk);
  }

 private:
  template <class Record>
  void add_rows(const ChunkLocation& chunk) {
    last_name_ = {};
    file_.read<Record>(chunk, [this](const Record& record) {
      if (within_limit()) {
        total_ += (Timed<Record> ? 0 : kBytesPerDescription) + text_bytes(record);
      }
    });
  }

  template <class Record>
  static std::uint64_t text_bytes(const Record& record) {
    std::uint64_t bytes = 0;
    for_each_field<Record>([&]<class F>(const F& field) {
      if constexpr (std::is_same_v<typename F::Type, std::string_view>) {
        bytes += (record.*field.member).size();
      }
    });
    return bytes;
  }

  std::uint64_t text_bytes(const Shape& shape) {
    const std::string_view name = shape.name;
    const bool is_new = name.data() != std::exchange(last_name_, name).data() &&
                        names_.insert(XXH64(name.data(), name.size(), 0)).second;
    return is_new ? name.size() : name.size() / kRepeatsPerName;
  }

  GrowingFile& file_;
  std::uint64_t total_ = 0;
  std::unordered_set<std::uint64_t> names_;
  std::string_view last_name_;
};

}  // namespace

Status expands_too_far(const std::string& what) {
  return Status::error(what +
                       " would expand beyond the limit of 256 MiB plus 512 times the stored size");
}

Status check_expansion(GrowingFile& file, const std::vector<ChunkLocation>& chunks) {
  Tally tally(file);
  for (const ChunkLocation& chunk : chunks) {
    tally.add(chunk);
    if (!tally.within_limit()) {
      return expands_too_far("its names and descriptions");
    }
  }
  return {};
}

}  // namespace utilyze::trace

#include "import/block.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/output.h"
#include "base/run_stamp.h"
#include "import/bookmark.h"
#include "import/common/joined_reader.h"
#include "import/input.h"
#include "import/window.h"
#include "trace/losses.h"
#include "trace/reader_impl.h"
#include "trace/vocabulary.h"

namespace utilyze::import {
namespace {

constexpr std::size_t kMaxBookmarkBytes = 1U << 30U;

class BlockMarks : public Visitor {
 public:
  explicit BlockMarks(std::string_view name) : name_(name) {}

  void on_mark(const Mark& record) override {
    if (record.domain == kBlockDomain && record.name == name_) {
      times.push_back(record.start);
    }
    is_partial = is_partial || (record.domain == kPartialBlockDomain && record.name == name_);
  }
  void on_loss(const Loss& record) override {
    is_capped = is_capped || record.kind == loss::kSizeCap;
  }

  [[nodiscard]] Result<Window> window() const {
    if (times.size() < 2 && is_capped) {
      return Status::error(
          "the block is not in the trace, which has reached UTILYZE_MAX_SIZE or UTILYZE_KEEP");
    }
    if (times.empty()) {
      return Status::error(fmt::format("the trace has no block \"{}\"", name_));
    }
    if (times.size() != 2) {
      return Status::error(fmt::format(
          "the block \"{}\" {}", name_,
          times.size() > 2 ? "began more than once"
                           : "has no end: it is still open, or recording stopped within it"));
    }
    return Window{std::ranges::min(times), std::ranges::max(times), true};
  }

  std::vector<Time> times;
  bool is_partial = false;
  bool is_capped = false;

 private:
  std::string_view name_;
};

struct ListedFile {
  trace::GrowingFile file;
  std::vector<trace::ChunkLocation> chunks;
};

Result<ListedFile> list_chunks(const std::string& path, const std::string& bookmark) {
  Result<trace::GrowingFile> file = trace::GrowingFile::adopt(File::open(path, O_RDONLY), path);
  UTILYZE_TRY(file.status());
  std::vector<trace::ChunkLocation> chunks = read_on(*file, bookmark);
  return ListedFile{std::move(*file), std::move(chunks)};
}

/// The earlier segments that are still on the disk, and then `last`. They have earlier allocations.
std::vector<ListedFile> with_earlier_segments(ListedFile last, const std::string& path,
                                              const std::string& bookmark) {
  std::string run;
  std::uint32_t index = 0;
  for (const trace::ChunkLocation& chunk : last.chunks) {
    last.file.read<Segment>(chunk, [&](const Segment& record) {
      run = record.run;
      index = record.index;
    });
  }
  std::vector<ListedFile> files;
  files.push_back(std::move(last));
  std::error_code nameless;
  for (const std::string name = std::filesystem::canonical(path, nameless);
       !nameless && index > 0;) {
    Result<ListedFile> earlier = list_chunks(with_tag(name, segment_tag(run, --index)), bookmark);
    if (!earlier.ok()) {
      break;
    }
    files.push_back(std::move(*earlier));
  }
  std::ranges::reverse(files);
  return files;
}

}  // namespace

Result<Block> find_block(TraceReader whole, std::string_view name) {
  BlockMarks marks(name);
  whole.read_all(marks);
  const Result<Window> window = marks.window();
  UTILYZE_TRY(window.status());
  return Block{cut_to(*window, std::move(whole)), marks.is_partial};
}

Result<Block> find_next_block(const std::string& path, std::string_view name,
                              const std::string& bookmark) {
  const Result<std::string> text = read_text(bookmark, kMaxBookmarkBytes);
  const std::string known = text.ok() ? *text : "";
  Result<ListedFile> last = list_chunks(path, known);
  UTILYZE_TRY(last.status());
  // The library keeps a block within one segment.
  BlockMarks marks(name);
  for (auto chunk = last->chunks.rbegin(); chunk != last->chunks.rend() && marks.times.size() < 2;
       ++chunk) {
    if (holds<Mark, Loss>(*chunk)) {
      last->file.deliver(*chunk, marks);
    }
  }
  const Result<Window> window = marks.window();
  UTILYZE_TRY(window.status());

  std::string next_text;
  std::vector<TraceReader> readers;
  for (ListedFile& part : with_earlier_segments(std::move(*last), path, known)) {
    next_text += bookmark_of(part.file, part.chunks, window->end);
    std::erase_if(part.chunks, [&](const trace::ChunkLocation& chunk) {
      return lies_outside(chunk, window->start, window->end);
    });
    Result<TraceReader> reader = reader_of(std::move(part.file), std::move(part.chunks), path);
    UTILYZE_TRY(reader.status());
    readers.push_back(std::move(*reader));
  }
  Result<TraceReader> all =
      readers.size() == 1 ? std::move(readers.front()) : join_readers(std::move(readers), {}, path);
  UTILYZE_TRY(all.status());
  UTILYZE_TRY(write_output(bookmark, {{path}}, [&](std::ostream& out) { out << next_text; }));
  return Block{cut_to(*window, std::move(*all)), marks.is_partial};
}

void copy_block(Block& block, Visitor& out) {
  block.records.read_all(out);
  if (block.is_partial) {
    out.on_loss({loss::kTracingStopped, std::nullopt});
  }
}

}  // namespace utilyze::import

// A block that is found with a bookmark is the one that a search of the whole trace finds.
#include "import/block.h"

#include <gmock/gmock.h>

#include <sstream>

#include "import/runs/runs.h"
#include "import/text/writer.h"
#include "support/recorded.h"
#include "support/scratch.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"

namespace utilyze::test {
namespace {

using testing::HasSubstr;

class NextBlock : public ScratchTest {
 protected:
  static std::string name_of(Time block) { return "block " + std::to_string(block); }

  /// The blocks from `first` to `last` of a recording that is still being written. Each has a new
  /// shape and stack, comes after other work, and lies in a range that is written before it.
  static std::string recording(Time first, Time last, std::optional<Segment> segment = {}) {
    const std::string all = encode([&](Visitor& out, const auto& flush) {
      if (segment) {
        out.on_segment(*segment);
      }
      out.on_process({.pid = 1});
      trace::ShapeTable shapes;
      for (auto block = static_cast<std::uint32_t>(first); block <= last; ++block) {
        const Time start = Time{block} * 1000;
        const Shape* common = shapes.intern({.name = "common"});
        out.on_frame({.id = block, .file = "train.py", .line = block});
        out.on_allocation({.start = start - 400, .bytes = block, .stack = block});
        out.on_kernel({.start = start - 300, .end = start - 200, .shape = common});
        out.on_range({.start = start - 100, .end = start + 1100, .name = "epoch"});
        out.on_loss({"lost_samples", block});
        flush();
        out.on_mark({start, name_of(block), kBlockDomain});
        flush();
        for (const Shape* shape : {common, shapes.intern({.name = name_of(block)})}) {
          out.on_kernel({.start = start + 10, .end = start + 20, .shape = shape, .stack = block});
          out.on_measurement({.start = start + 10, .end = start + 20, .shape = shape});
        }
        flush();
        if (block == 2) {
          out.on_mark({start + 100, name_of(block), kPartialBlockDomain});
        }
        out.on_mark({start + 100, name_of(block), kBlockDomain});
        flush();
      }
    });
    return all.substr(0, all.rfind(trace::kChunkMagic));
  }

  static std::string text_of(Result<import::Block> block) {
    if (!block.ok()) {
      return block.status().message();
    }
    std::ostringstream text;
    import::copy_block(*block, *import::make_text_writer(text));
    return text.str();
  }

  static std::string with_bookmark(Time block) {
    return text_of(import::find_next_block("t.bin", name_of(block), "bookmark"));
  }

  static std::string from_whole_run(Time block) {
    import::OpenLog log;
    Result<import::Run> run = import::open_run({"t.bin"}, log);
    return text_of(import::find_block(std::move(run->inputs.at(0).reader), name_of(block)));
  }
};

TEST_F(NextBlock, HasTheSameRecordsAndItsBookmarkKeepsOnlyWhatLasts) {
  std::vector<std::ptrdiff_t> listed;
  for (Time block = 1; block <= 5; ++block) {
    write_file("t.bin", recording(1, block));
    EXPECT_EQ(with_bookmark(block), from_whole_run(block));
    listed.push_back(std::ranges::count(read_file("bookmark"), ' '));
  }
  EXPECT_THAT(from_whole_run(5), HasSubstr(R"("type":"kernel")"));
  // A chunk each of shapes before and in the block, of frames, of allocations and of losses.
  EXPECT_LE(listed[4] - listed[3], 5);
}

TEST_F(NextBlock, EarlierWorkIsNotLookedAtAgain) {
  write_file("t.bin", recording(1, 3));
  const std::string expected = from_whole_run(3);
  ASSERT_EQ(with_bookmark(2), from_whole_run(2));
  std::string bytes = read_file("t.bin");
  const std::string kernels = std::string(trace::kChunkMagic) + '\4';
  bytes[bytes.find(kernels)] = 'x';
  write_file("t.bin", bytes);
  EXPECT_EQ(with_bookmark(3), expected);
  EXPECT_THAT(from_whole_run(3), HasSubstr("damaged_chunks"));
}

TEST_F(NextBlock, DamageThatWasSeenIsRemembered) {
  for (Time block = 1; block <= 3; ++block) {
    std::string bytes = recording(1, block);
    bytes[bytes.find(std::string(trace::kChunkMagic) + '\4')] = 'x';
    write_file("t.bin", bytes);
    const std::string found = with_bookmark(block);
    EXPECT_EQ(found, from_whole_run(block));
    EXPECT_THAT(found, HasSubstr("damaged_chunks"));
  }
}

TEST_F(NextBlock, EarlierSegmentsCountForAsLongAsTheyAreKept) {
  write_file("t.r.000000.bin", recording(1, 2, Segment{"r", 0}));
  write_file("t.bin", recording(3, 3, Segment{"r", 1}));
  EXPECT_EQ(with_bookmark(3), from_whole_run(3));
  EXPECT_THAT(from_whole_run(3), HasSubstr(R"("start":600,)"));

  std::filesystem::rename("t.bin", "t.r.000001.bin");
  write_file("t.bin", recording(4, 4, Segment{"r", 2}));
  EXPECT_EQ(with_bookmark(4), from_whole_run(4));

  std::filesystem::remove("t.r.000000.bin");
  write_file("t.bin", recording(4, 5, Segment{"r", 2}));
  EXPECT_EQ(with_bookmark(5), from_whole_run(5));
}

TEST_F(NextBlock, ABookmarkThatDoesNotFitIsIgnored) {
  write_file("t.bin", recording(1, 3));
  ASSERT_EQ(with_bookmark(3), from_whole_run(3));
  const std::string stale = read_file("bookmark");
  write_file("t.bin", recording(4, 9));
  for (const std::string& text : {stale, stale + " 18446744073709551615 -1 x",
                                  stale.substr(0, stale.size() / 2), std::string("\xff\n")}) {
    write_file("bookmark", text);
    EXPECT_EQ(with_bookmark(5), from_whole_run(5));
  }
}

TEST_F(NextBlock, OneThatIsMissingOrOpenIsRefused) {
  const std::string bytes = recording(1, 1);
  write_file("t.bin", bytes.substr(0, bytes.size() - 1));
  EXPECT_THAT(with_bookmark(1), HasSubstr("has no end"));
  EXPECT_THAT(with_bookmark(2), HasSubstr("no block"));
  write_file("t.bin", "not a trace at all");
  EXPECT_THAT(with_bookmark(1), HasSubstr("t.bin: not a utilyze trace"));
}

}  // namespace
}  // namespace utilyze::test

// A cut or damaged file yields what is intact, and says that the rest is missing.
#include <gmock/gmock.h>

#include <random>

#include "support/recorded.h"
#include "support/scratch.h"
#include "trace/chunk.h"

namespace utilyze::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr int kChunks = 4;
constexpr int kPerChunk = 10;

class Damage : public ScratchTest {
 protected:
  /// A chunk of shapes, kChunks of kernels, and the end. Each kernel takes 7 ns.
  const std::string whole = encode([](Visitor& out, const auto& flush) {
    const Shape shape{.name = "k"};
    for (Time i = 1; i <= Time{kChunks} * kPerChunk; ++i) {
      out.on_kernel({.start = i * 100, .end = i * 100 + 7, .shape = &shape});
      if (i % kPerChunk == 0) {
        flush();
      }
    }
  });

  [[nodiscard]] std::size_t chunk_offset(int number) const {
    std::size_t at = 0;
    for (int i = 0; i <= number; ++i) {
      at = whole.find(trace::kChunkMagic, at + 1);
    }
    return at;
  }

  static Recorded read(const std::string& bytes) {
    write_file("t", bytes);
    return Recorded("t");
  }
};

TEST_F(Damage, EveryCutKeepsTheWholeChunksBeforeIt) {
  for (std::size_t size = trace::kFileHeaderSize; size < whole.size(); ++size) {
    int intact = 0;
    while (intact < kChunks && chunk_offset(intact + 2) <= size) {
      ++intact;
    }
    const Recorded trace = read(whole.substr(0, size));
    EXPECT_EQ(trace.all<Kernel>().size(), std::size_t{kPerChunk} * intact) << size;
    EXPECT_THAT(trace.losses(), ElementsAre(Pair("cut_off", 1))) << size;
  }
}

TEST_F(Damage, AChangedOrMissingByteCostsOneChunkAndIsReported) {
  for (std::size_t at = trace::kFileHeaderSize; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 0x10);
    for (const std::string& bytes : {flipped, whole.substr(0, at) + whole.substr(at + 1)}) {
      const Recorded trace = read(bytes);
      EXPECT_GE(trace.all<Kernel>().size(), std::size_t{kPerChunk} * (kChunks - 1)) << at;
      EXPECT_TRUE(trace.losses().contains("damaged_chunks") || trace.losses().contains("cut_off"))
          << at;
      for (const Kernel& kernel : trace.all<Kernel>()) {
        ASSERT_EQ(kernel.end - kernel.start, 7U) << at;
      }
    }
  }
}

TEST_F(Damage, KernelsOutliveTheLossOfTheirNames) {
  const Recorded trace = read(whole.substr(0, chunk_offset(0)) + whole.substr(chunk_offset(1)));
  EXPECT_THAT(trace.counts(), ElementsAre(Pair("(name lost)", 40)));
  EXPECT_THAT(trace.losses(), ElementsAre(Pair("damaged_chunks", 1), Pair("unnamed_kernels", 40)));
}

TEST_F(Damage, RepeatsAndAppendedTracesAreNotCountedTwice) {
  for (const std::string& bytes :
       {whole.substr(0, chunk_offset(3)) + whole.substr(chunk_offset(2)), whole + whole}) {
    const Recorded trace = read(bytes);
    EXPECT_EQ(trace.all<Kernel>().size(), 40U);
    EXPECT_THAT(trace.losses(), ElementsAre(Pair("damaged_chunks", 1)));
  }
}

TEST_F(Damage, ALongStretchOfZerosIsSteppedOver) {
  const Recorded trace = read(whole.substr(0, chunk_offset(2)) + std::string(200'000, '\0') +
                              whole.substr(chunk_offset(3)));
  EXPECT_EQ(trace.all<Kernel>().size(), 30U);
  EXPECT_THAT(trace.losses(), ElementsAre(Pair("damaged_chunks", 1)));
}

TEST_F(Damage, ColumnsThatLieUnderGoodChecksumsAreDamageToo) {
  std::mt19937 random(1);
  trace::ChunkPacker packer;
  for (std::uint16_t round = 0; round < 400; ++round) {
    // 64,000 rows cannot come from 40 bytes, whatever those say.
    std::vector<std::string> noise(12);
    std::vector<trace::Column> columns;
    for (std::string& bytes : noise) {
      std::generate_n(std::back_inserter(bytes), random() % 40,
                      [&] { return static_cast<char>(random() >> (random() % 32)); });
      columns.push_back({static_cast<std::uint32_t>(columns.size() + 1), bytes});
    }
    const trace::ChunkHeader header{.type = static_cast<std::uint16_t>(round % 20 + 1),
                                    .records = trace::kMaxChunkRecords};
    EXPECT_TRUE(read(trace::file_header() + *packer.pack(header, columns))
                    .losses()
                    .contains("damaged_chunks"));
  }
}

TEST(ChunkHeader, SizesBeyondTheLimitsAreRefusedBeforeAnythingIsAllocated) {
  trace::ChunkPacker packer;
  EXPECT_TRUE(trace::parse_chunk_header(*packer.pack({.records = trace::kMaxChunkRecords}, {})));
  EXPECT_FALSE(
      trace::parse_chunk_header(*packer.pack({.records = trace::kMaxChunkRecords + 1}, {})));
  EXPECT_FALSE(
      trace::parse_chunk_header(*packer.pack({}, {{1, std::string(trace::kMaxChunkBytes, 'x')}})));
}

}  // namespace
}  // namespace utilyze::test

// A cut or damaged file yields what is intact, and says that the rest is missing.
#include <gmock/gmock.h>

#include <random>

#include "support/recorded.h"
#include "support/scratch.h"
#include "trace/bytes.h"
#include "trace/chunk.h"
#include "trace/memory_cap.h"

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

class Limits : public ScratchTest {
 protected:
  /// A file of `count` chunks, whose columns `columns_of` gives by their number.
  static void write_chunks(trace::ChunkHeader header, std::uint32_t count,
                           const std::function<std::vector<std::string>(int)>& columns_of) {
    trace::ChunkPacker packer;
    std::string file = trace::file_header();
    for (; header.sequence < count; ++header.sequence) {
      const std::vector<std::string> contents = columns_of(static_cast<int>(header.sequence));
      std::vector<trace::Column> columns;
      columns.reserve(contents.size());
      for (const std::string& bytes : contents) {
        columns.push_back({static_cast<std::uint32_t>(columns.size() + 1), bytes});
      }
      file += *packer.pack(header, columns);
    }
    write_file("t", file);
  }

  /// A column in which every row of a full chunk has this string.
  static std::string repeated(const std::string& text) {
    std::string column;
    trace::put_varint(column, text.size() + 1);
    return column + text + zeros();
  }

  static std::string zeros() { return {std::string(trace::kMaxChunkRecords, '\0')}; }

  static void expect_refusal(const std::string& message) {
    const Outcome outcome = in_child([&] {
      cap_memory();
      EXPECT_THAT(TraceReader::open("t").status().message(), testing::HasSubstr(message));
    });
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }

  static constexpr const char* kTooFar = "t: its names and descriptions would expand beyond";
  const std::string longest = std::string(trace::kMaxStringBytes, 'x');
};

TEST_F(Limits, AChunkMayBeAtThemButNotBeyond) {
  write_chunks({.type = 999, .records = trace::kMaxChunkRecords}, 1,
               [](int) { return std::vector{std::string(trace::kMaxChunkBytes - 6, 'x')}; });
  EXPECT_THAT(Recorded("t").losses(), testing::Contains(Pair("unknown_records", 64'000)));

  write_chunks({.records = trace::kMaxChunkRecords + 1}, 1,
               [](int) { return std::vector<std::string>(); });
  expect_refusal("t: chunk 0 claims 64001 records, beyond the limit of 64000");
  write_chunks({}, 1, [](int) { return std::vector{std::string(trace::kMaxChunkBytes - 5, 'x')}; });
  expect_refusal("t: chunk 0 claims 33554433 bytes, beyond the limit of 33554432");
}

TEST_F(Limits, ALongStringInEveryRowIsRefused) {
  // 64 GB of hosts, of kernels' names and of allocations' names, each in a few hundred bytes.
  for (const std::uint16_t type : std::initializer_list<std::uint16_t>{1, 3}) {
    write_chunks({.type = type, .records = trace::kMaxChunkRecords}, 1,
                 [&](int) { return std::vector{zeros(), repeated(longest)}; });
    expect_refusal(kTooFar);
  }
  write_chunks({.type = 17, .records = trace::kMaxChunkRecords}, 1, [&](int) {
    return std::vector{zeros(), zeros(), zeros(), zeros(), repeated(longest)};
  });
  expect_refusal(kTooFar);
}

TEST_F(Limits, SoAreManyLongNames) {
  write_chunks({.type = 3, .records = 1}, 400, [&](int number) {
    return std::vector{zeros(), repeated(std::to_string(number) + longest.substr(3))};
  });
  expect_refusal(kTooFar);
}

TEST_F(Limits, AndMillionsOfDevices) {
  write_chunks({.type = 2, .records = trace::kMaxChunkRecords}, 100,
               [](int) { return std::vector{zeros()}; });
  expect_refusal(kTooFar);
}

TEST_F(Limits, ManyShapesOfOneLongNameAndEventsThatCompressToNothingAreWithinThem) {
  write_chunks({.type = 3, .records = trace::kMaxChunkRecords}, 1,
               [&](int) { return std::vector{zeros(), repeated(longest.substr(0, 100'000))}; });
  EXPECT_TRUE(TraceReader::open("t").ok());
  write_chunks({.type = 9, .records = trace::kMaxChunkRecords}, 100,
               [&](int) { return std::vector{zeros(), zeros(), repeated(longest)}; });
  EXPECT_EQ(TraceReader::open("t")->remaining("range"), 6'400'000U);
}

}  // namespace
}  // namespace utilyze::test

#include "capture/stalls/module_lines.h"

#include <gmock/gmock.h>

#include <random>

#include "capture/cubins.h"

namespace utilyze::test {
namespace {

using capture::ModuleLines;
using capture::PtxCalls;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;

/// "file:line" of each frame, without the folder.
std::vector<std::string> chain_at(ModuleLines& lines, const char* function, std::uint64_t offset) {
  std::vector<std::string> chain;
  for (const capture::Location& frame : lines.frames_at(function, offset)) {
    chain.push_back(frame.file.substr(frame.file.rfind('/') + 1) + ":" +
                    std::to_string(frame.line));
  }
  return chain;
}

TEST(ModuleLines, NvccsCallsAreInTheTableOfLines) {
  const std::string cubin = cubin_file("inlined.cubin");
  ModuleLines lines(cubin);
  EXPECT_FALSE(lines.needs_ptx());
  EXPECT_THAT(chain_at(lines, "reduce", kOwnAddition), ElementsAre("inlined.cu:7"));
  EXPECT_THAT(chain_at(lines, "reduce", kNestedLoad + 0x10),
              ElementsAre("loads.cuh:3", "loads.cuh:6", "inlined.cu:6"));
  const std::vector<capture::Location> frames = lines.frames_at("reduce", kAtomicAddition);
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(frames[0].file, "/usr/local/cuda/include/sm_20_atomic_functions.hpp");
  EXPECT_THAT(frames[0].function, EndsWith("atomicAddEPff"));
  EXPECT_EQ(frames[1], (capture::Location{.file = "/src/inlined.cu", .line = 8, .count = 321}));
}

TEST(ModuleLines, AFunctionWithinAKernelHasItsOwnLinesOrNone) {
  const std::string cubin = cubin_file("inlined.cubin");
  ModuleLines lines(cubin);
  EXPECT_THAT(chain_at(lines, "divide", 0x10), ElementsAre("inlined.cu:12"));
  EXPECT_THAT(chain_at(lines, "divide", 0x1a0), ElementsAre("inlined.cu:3"));
  EXPECT_THAT(chain_at(lines, "$divide$_Z5apartf", 0), ElementsAre("inlined.cu:3"));
  EXPECT_THAT(chain_at(lines, "divide", 0x200), IsEmpty());  // The compiler's routine for division.
  EXPECT_THAT(chain_at(lines, "reduce", 0x200), IsEmpty());
  EXPECT_THAT(chain_at(lines, "absent", 0), IsEmpty());
}

TEST(ModuleLines, LinkedUnitsKeepTheirFilesAndNames) {
  const std::string cubin = cubin_file("linked_80.cubin");
  ModuleLines lines(cubin);
  EXPECT_THAT(chain_at(lines, "reduce", 0xd0),
              ElementsAre("sm_30_intrinsics.hpp:440", "inlined.cu:7"));
  ASSERT_THAT(chain_at(lines, "count", 0x60),
              ElementsAre("device_atomic_functions.hpp:152", "second.cu:1"));
  EXPECT_THAT(lines.frames_at("count", 0x60).front().function, EndsWith("atomicMaxEPii"));
}

TEST(ModuleLines, AUnitWhoseNamesAreLostDoesNotTakeAnothers) {
  const std::string cubin = cubin_file("linked_90.cubin");
  ModuleLines lines(cubin);
  ASSERT_THAT(chain_at(lines, "count", 0x60),
              ElementsAre("device_atomic_functions.hpp:152", "second.cu:1"));
  EXPECT_EQ(lines.frames_at("count", 0x60).front().function, "");
}

TEST(ModuleLines, TritonsCallsComeFromItsPtx) {
  const std::string cubin = cubin_file("softmax.cubin");
  ModuleLines lines(cubin);
  EXPECT_TRUE(lines.needs_ptx());
  EXPECT_THAT(chain_at(lines, "softmax", kShuffleOfMax), ElementsAre("standard.py:191"));
  lines.add_ptx(cubin_file("softmax.ptx"));
  EXPECT_FALSE(lines.needs_ptx());
  EXPECT_THAT(chain_at(lines, "softmax", kOwnLoad), ElementsAre("softmax.py:9"));
  EXPECT_THAT(chain_at(lines, "softmax", kShuffleOfMax),
              ElementsAre("standard.py:191", "softmax.py:10"));
  EXPECT_THAT(chain_at(lines, "softmax", kAdditionOfSum),
              ElementsAre("standard.py:263", "standard.py:293", "helpers.py:7", "softmax.py:12"));
}

TEST(ModuleLines, PtxThatDisagreesGivesNoCalls) {
  const std::string cubin = cubin_file("softmax.cubin");
  ModuleLines lines(cubin);
  lines.add_ptx(".loc 2 5 1 // standard.py:5:1 @[ softmax.py:10:2 ]\n");
  EXPECT_THAT(chain_at(lines, "softmax", kShuffleOfMax), ElementsAre("standard.py:191"));
}

TEST(ModuleLines, ACallerIsNotGuessedAmongFilesOfOneName) {
  std::string cubin = cubin_file("softmax.cubin");
  cubin.replace(cubin.find("helpers.py"), 10, "softmax.py");
  ModuleLines lines(cubin);
  lines.add_ptx(cubin_file("softmax.ptx"));
  EXPECT_THAT(chain_at(lines, "softmax", kShuffleOfMax), ElementsAre("standard.py:191"));
}

TEST(PtxCalls, ACommentHoldsUntilTheNextLocation) {
  using Place = PtxCalls::Place;
  const PtxCalls calls(
      "{\n"
      "\t.loc\t2 3 4 // lib/a.py:3:4 @[ my kernel.py:12 ]\n"
      "\t.local .b8 depot[4];\n"
      "\t.loc\t1 13 4 // my kernel.py:13:4\n"
      "\t.loc\t2 3 4 // a.py:3:4 @[ nonsense ]");
  EXPECT_THAT(calls.at(3), ElementsAre(Place{"a.py", 3}, Place{"my kernel.py", 12}));
  for (const std::uint32_t line : {0U, 1U, 4U, 5U}) {
    EXPECT_THAT(calls.at(line), IsEmpty()) << line;
  }
}

std::string mutated(std::string bytes, std::mt19937& random) {
  for (auto changes = 1 + random() % 40; changes > 0; --changes) {
    const std::size_t at = random() % bytes.size();
    const std::size_t length = std::min<std::size_t>(1 + random() % 10, bytes.size() - at);
    if (const auto kind = random() % 4; kind < 2) {
      bytes[at] = static_cast<char>(random());
    } else {
      bytes.replace(at, length, length, kind == 2 ? '\0' : '\xff');
    }
  }
  return random() % 16 == 0 ? bytes.substr(0, random() % bytes.size()) : bytes;
}

std::size_t longest_chain(ModuleLines& lines) {
  std::size_t longest = 0;
  for (const char* function : {"reduce", "count", "softmax"}) {
    for (std::uint64_t offset = 0; offset < 0x200; offset += 0x30) {
      longest = std::max(longest, lines.frames_at(function, offset).size());
    }
  }
  return longest;
}

TEST(ModuleLines, DamagedBytesGiveBoundedResults) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  const std::string ptx = cubin_file("softmax.ptx");
  for (const char* name : {"inlined.cubin", "linked_80.cubin", "softmax.cubin"}) {
    const std::string whole = cubin_file(name);
    int with_calls = 0;
    for (int round = 0; round < 3000; ++round) {
      const std::string cubin = mutated(whole, random);
      ModuleLines lines(cubin);
      lines.add_ptx(mutated(ptx, random));
      const std::size_t longest = longest_chain(lines);
      ASSERT_LE(longest, capture::LineTable::kMaxDepth);
      ASSERT_LE(lines.bytes(), 8U << 20U);
      with_calls += longest > 1 ? 1 : 0;
    }
    EXPECT_GT(with_calls, 300) << name << ": the damage must leave something to read";
  }
}

}  // namespace
}  // namespace utilyze::test

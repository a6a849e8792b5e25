#include <gmock/gmock.h>

#include <sstream>

#include "import/input.h"
#include "import/text/writer.h"
#include "support/recorded.h"
#include "support/scratch.h"
#include "trace/memory_cap.h"

namespace utilyze::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr const char* kEveryRecord = SOURCE_DIR "/tests/data/every_record.jsonl";
constexpr const char* kProcess = R"({"type":"process","pid":1})";

std::string dump(const std::string& path) {
  Result<TraceReader> reader = import::open_input(path);
  if (!reader.ok()) {
    return reader.status().message();
  }
  std::ostringstream text;
  reader->read_all(*import::make_text_writer(text));
  return text.str();
}

using TextForm = ScratchTest;

TEST_F(TextForm, EveryFieldOfEveryRecordSurvivesTheBinaryForm) {
  EXPECT_EQ(dump(kEveryRecord), read_file(kEveryRecord));
}

// The golden file of each released format version must open, whole, for ever.
TEST_F(TextForm, FormatVersion1StillOpens) {
  EXPECT_EQ(dump(SOURCE_DIR "/tests/data/format_1.bin"), read_file(kEveryRecord));
  for (const char* topic : {"calls_and_clocks", "run_id", "timed_launches", "collectives",
                            "operators", "threads", "inlined_stalls", "kernel_code"}) {
    const std::string stem = std::string(SOURCE_DIR "/tests/data/format_1_") + topic;
    EXPECT_EQ(dump(stem + ".bin"), read_file(stem + ".jsonl"));
  }
}

TEST_F(TextForm, ContentDecidesHoweverTheFileWasSaved) {
  const std::string source = std::string(" ") + kEveryRecord;
  const std::string binary = " " SOURCE_DIR "/tests/data/format_1.bin";
  for (const std::string& command :
       {"gzip -c" + source, "gzip -c" + binary, "sed 's/$/\\r/'" + source,
        "tr '\\n' '\\r' <" + source, "printf '\\357\\273\\277\\n'; sed G" + source,
        "head -c -1" + source,
        R"(sed 's/"bytes":4096/"bytes": 4096.0, "later": [{}]/')" + source}) {
    ASSERT_EQ(shell("(" + command + ") >trace.sqlite").status, 0);
    EXPECT_EQ(dump("trace.sqlite"), read_file(kEveryRecord)) << command;
  }
}

TEST_F(TextForm, AWrongLineIsNamedWithItsField) {
  const std::string kernel = R"({"type":"kernel","device":0,"name":"k",)";
  const std::string fault = R"({"type":"um_fault","start":1,"end":2,"count":1,)";
  const std::map<std::string, std::string> errors{
      {kernel + R"("start":1})", R"("end" is missing)"},
      {kernel + R"("start":-1,"end":2})", R"("start" is -1, not a whole number)"},
      {kernel + R"("start":1.5,"end":2})", R"("start" is 1.5)"},
      {kernel + R"("start":1.7e18,"end":2})", R"("start" is 1.7e+18)"},
      {kernel + R"("start":"1","end":2})", R"("start" is "1")"},
      {kernel + R"("start":1e999,"end":2})", "too large"},
      {kernel + R"("start":1,"end":2,"grid":[1,2]})", "three whole numbers"},
      {kernel + R"("start":1,"end":2,"registers":4294967296})", "to 4294967295"},
      {fault + R"("processor":"gpu","address":"0x1","access":"read"})", R"("processor" is "gpu")"},
      {fault + R"("processor":"cpu","address":4096,"access":"read"})", "hexadecimal"},
      {fault + R"("processor":"cpu","address":"0x1","access":"peek"})",
       "one of unknown, read, write"},
      {R"({"type":"sample","device":0,"start":1,"end":2,"metrics":{"a":"b"}})", R"("metrics")"},
      {R"({"type":"kernel",})", "not valid JSON at column 18"},
      {"[1]", R"(not an object with a "type")"},
      {kProcess + std::string(1, '\0') + kProcess, "not valid JSON at column 27"},
      {std::string(100'000, '['), "nested too deeply"}};
  for (const auto& [line, message] : errors) {
    write_file("t", kProcess + ("\r\n\n" + line) + "\n");
    EXPECT_THAT(dump("t"), testing::AllOf(testing::StartsWith("t: line 3: "), HasSubstr(message)));
  }
}

TEST_F(TextForm, ALineBeyondALimitIsRefusedUnderAMemoryCap) {
  const std::string mark = R"({"type":"mark","start":1,"name":")";
  std::string keys = mark + "\"";
  for (int i = 0; i < 500'000; ++i) {
    keys += ",\"" + std::to_string(i) + "\":0";
  }
  const std::string next = std::string("\n") + kProcess;
  const auto expect_refusal = [&](const std::string& line, const std::string& message) {
    write_file("t", kProcess + ("\n" + line) + next);
    const Outcome outcome = in_child([&] {
      cap_memory();
      EXPECT_THAT(dump("t"), testing::AllOf(HasSubstr("line 2: "), HasSubstr(message)));
    });
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  };
  expect_refusal(keys + "}", "more than 4096 values");
  expect_refusal(mark + std::string((1U << 20U) + 1, 'x') + "\"}", "at most 1 MiB");
  expect_refusal(mark + std::string(16U << 20U, 'x') + "\"}", "longer than 16 MiB");
  expect_refusal(std::string(17U << 20U, ' '), "longer than 16 MiB");
}

TEST_F(TextForm, GzipDataThatExpandsTooFarIsRefused) {
  // Members follow one another, so this is 2 GiB in 2 MB.
  shell("head -c 16M /dev/zero | gzip >part; (gzip -c " SOURCE_DIR
        "/tests/data/format_1.bin; for i in $(seq 128); do cat part; done) >t");
  EXPECT_THAT(dump("t"), HasSubstr("its gzip data would expand beyond the limit"));
}

TEST_F(TextForm, ACutLastLineAndUnknownTypesAreLosses) {
  write_file("t", kProcess + std::string("\n{\"type\":\"later\"}\n{\"type\":\"ker"));
  EXPECT_THAT(Recorded(*import::open_input("t")).losses(),
              ElementsAre(Pair("cut_off", 1), Pair("unknown_records", 1)));

  shell(std::string("gzip -c ") + kEveryRecord + " | head -c -30 >t");
  const Recorded trace(*import::open_input("t"));
  EXPECT_EQ(trace.losses().count("cut_off"), 1U);
  EXPECT_EQ(trace.all<Kernel>().size(), 2U);
}

TEST_F(TextForm, OtherFilesGetTheirCauseNamed) {
  const std::map<std::string, std::string> errors{{"", "is empty"},
                                                  {" \n", "is empty"},
                                                  {"a,b\n", "not a utilyze trace"},
                                                  {std::string("\xff\xfe{\0", 4), "UTF-16"},
                                                  {"\x89UTZ\n\x1a\n", "text mode"},
                                                  {R"({"type":"cat"})", "no line is a record"}};
  for (const auto& [bytes, message] : errors) {
    write_file("t", bytes);
    EXPECT_THAT(dump("t"), HasSubstr(message));
  }
}

}  // namespace
}  // namespace utilyze::test

#include <gmock/gmock.h>

#include "import/imported.h"
#include "support/scratch.h"
#include "trace/memory_cap.h"

namespace utilyze::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

std::string kernel(const std::string& times = R"("ts":1,"dur":2)") {
  return R"({"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,)" + times + "}";
}

Recorded read(const std::string& json) {
  write_file("t", json);
  return imported("t");
}

using Pytorch = ScratchTest;

TEST_F(Pytorch, KeysComeInAnyOrderAndNumbersMayBeQuoted) {
  const Recorded trace = read(R"({"meta":{"type":"x"},"type":"y","traceEvents":[
      {"args":{"block":[32,1,1],"grid":["4",2,1],"device":"3","stream":9,"shared memory":0},
       "dur":"0.001","ts":1419247333430.849,"name":"k","cat":"kernel","ph":"X"}],
      "deviceProperties":[{"id":0},{"numSms":132,"maxThreadsPerMultiprocessor":2048,"id":3}],
      "distributedInfo":{"rank":5},"baseTimeNanoseconds":1751410836000000000})");
  const Kernel& launch = trace.all<Kernel>().at(0);
  EXPECT_EQ(launch.start, 1752830083333430849U);
  EXPECT_EQ(launch.end - launch.start, 1U);
  EXPECT_EQ(launch.device, 3U);
  EXPECT_EQ(launch.shape->grid, (Dim3{4, 2, 1}));
  EXPECT_EQ(launch.shape->shared_bytes, 0U);
  EXPECT_EQ(launch.shape->registers, std::nullopt);
  ASSERT_EQ(trace.all<Device>().size(), 1U);
  EXPECT_EQ(trace.all<Device>()[0].max_warps_per_sm, 64U);
  EXPECT_EQ(trace.all<Process>().at(0).rank, 5U);
  EXPECT_THAT(trace.notices(), ElementsAre("counters/imported", "unified_memory/not_recorded"));
}

TEST_F(Pytorch, ABareArrayWithTheNamesOf2021) {
  const Recorded trace = read(R"json([
      {"ph":"X","cat":"Kernel","name":"k","pid":1,"tid":"stream 7","ts":1,"dur":1},
      {"ph":"X","cat":"Memcpy","name":"Memcpy HtoD (Pinned -> Device)","pid":1,"ts":2,"dur":1},
      {"ph":"X","cat":"Memset","pid":1,"ts":3,"dur":1,"args":{"bytes":8}},
      {"ph":"X","cat":"cuda_sync","name":"Stream Sync","pid":1,"ts":1,"dur":99},
      {"ph":"X","cat":"gpu_user_annotation","name":"step","pid":1,"ts":1,"dur":99}])json");
  EXPECT_EQ(trace.all<Kernel>().at(0).stream, 7U);
  const Copy& copy = trace.all<Copy>().at(0);
  EXPECT_EQ(copy.kind, CopyKind::kHostToDevice);
  EXPECT_EQ(copy.from_memory, MemoryKind::kPinned);
  EXPECT_EQ(copy.to_memory, MemoryKind::kDevice);
  EXPECT_EQ(copy.bytes, std::nullopt);
  EXPECT_EQ(trace.all<Memset>().at(0).bytes, 8U);
  EXPECT_EQ(report_of({"t"}).devices.at(0).span_ns, 3000U);
}

TEST_F(Pytorch, EarlyEventsAreKeptAndBadOnesCounted) {
  std::string json = "[7";
  for (const char* times : {R"("ts":-1,"dur":1)", R"("ts":0,"dur":1)", R"("ts":0,"dur":0)",
                            R"("ts":1,"dur":-1)", R"("ts":1)", R"("ts":9e15,"dur":9e15)"}) {
    json += "," + kernel(times);
  }
  EXPECT_THAT(read(json + "]").losses(),
              ElementsAre(Pair("invalid_timestamps", 4), Pair("unusable_events", 1)));
  EXPECT_EQ(report_of({"t"}).devices.at(0).busy_ns, 2000U);
}

TEST_F(Pytorch, CallsThatLaunchWorkAreKeptWithTheirThread) {
  const Recorded trace = read(R"([
      {"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","tid":4,"ts":1,"args":{"correlation":7}},
      {"ph":"X","cat":"cuda_driver","name":"cuMemsetD8","tid":"5","ts":2,"args":{"correlation":8}},
      {"ph":"X","cat":"cuda_runtime","name":"cudaMalloc","tid":4,"ts":3,"args":{"correlation":9}},
      {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","ts":4,"args":{"correlation":0}},
      {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","args":{"correlation":10}},
      {"ph":"X","cat":"cpu_op","name":"MyLaunch","tid":4,"ts":5,"dur":1}])");
  EXPECT_THAT(trace.all<LaunchCall>(), ElementsAre(testing::FieldsAre(1000, 7, 4, Stack()),
                                                   testing::FieldsAre(2000, 8, 5, Stack())));
  EXPECT_THAT(trace.losses(),
              ElementsAre(Pair("invalid_timestamps", 1), Pair("missing_kernels", 1)));
  EXPECT_THAT(trace.notices(), Contains("activity/no_gpu_events"));
}

TEST_F(Pytorch, RanksThatBothSayDeviceZeroStayApart) {
  for (const std::string rank : {"0", "1"}) {
    write_file(rank, R"({"host_name":"a","distributedInfo":{"rank":)" + rank +
                         R"(},"traceEvents":[)" + kernel() + "]}");
  }
  EXPECT_EQ(report_of({"0", "1"}).devices.size(), 2U);
}

TEST_F(Pytorch, ACutAnywhereKeepsWhatIsIntact) {
  const std::string first = R"({"traceEvents":[)" + kernel();
  const std::string rest = "," + kernel(R"("ts":1.5e3,"x":null,"dur":22)");
  for (std::size_t length = 0; length < rest.size(); ++length) {
    const Recorded trace = read(first + rest.substr(0, length));
    EXPECT_EQ(trace.all<Kernel>().size(), 1U);
    EXPECT_THAT(trace.losses(), ElementsAre(Pair("cut_off", 1)));
  }
}

TEST_F(Pytorch, NoGpuEventsIsSaid) {
  EXPECT_THAT(read(R"({"traceEvents":[]})").notices(), Contains("activity/no_gpu_events"));
}

TEST_F(Pytorch, OtherJsonGetsItsCauseNamed) {
  const std::map<std::string, std::string> errors{
      {"{\"traceEvents\":[\n{\"ph\" 1}]}", "not valid JSON at line 2, column 7"},
      {R"({"traceEvents":[1e999]})", "byte 21: a number is too large"},
      {R"({"schema":1,"kernels":[{"type":1}]})", R"(no "traceEvents")"},
      {"[1, 2]", R"(no "traceEvents")"},
      {std::string(100'000, '['), "nested too deeply"}};
  for (const auto& [json, message] : errors) {
    write_file("t", json);
    EXPECT_THAT(error_of("t"), HasSubstr(message));
  }
}

TEST_F(Pytorch, AnEndlessValueIsRefusedUnderAMemoryCap) {
  for (const char* start : {R"({"traceEvents":[{"name":")", R"({"traceEvents":[)"}) {
    write_file("start", start);
    shell("rm -f t; mkfifo t; (cat start /dev/zero | tr '\\0' ' ' >t &) >/dev/null 2>&1");
    const Outcome outcome = in_child([] {
      cap_memory();
      EXPECT_THAT(error_of("t"), HasSubstr("is longer than 16 MiB"));
    });
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }
}

TEST_F(Pytorch, ALongValueOfOneDeviceIsNotKeptForEachOfTheOthers) {
  std::string json = R"({"deviceProperties":[{"id":0,"x":")" + std::string(1U << 20U, 'x') + "\"}";
  for (int id = 1; id < 1000; ++id) {
    json += R"(,{"id":)" + std::to_string(id) + "}";
  }
  const Outcome outcome = in_child([&] {
    cap_memory();
    EXPECT_EQ(read(json + R"(],"traceEvents":[)" + kernel() + "]}").all<Kernel>().size(), 1U);
  });
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Pytorch, TheTextFormIsKnownWhateverItsKeyOrder) {
  EXPECT_EQ(read(R"({"host":"}\"traceEvents\":","pid":4,"type":"process"})").all<Process>()[0].pid,
            4U);
}

}  // namespace
}  // namespace utilyze::test

// What the injected library makes of CUPTI's activity records.
#include <thread>

#include "support/injection.h"

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Tracing = InjectionTest;

TEST_F(Tracing, RecordsKernelsOfTwoDevicesWithTheirShapes) {
  const Outcome run =
      record({{"SLURM_JOB_ID", "42"}, {"RANK", "3"}, {"WORLD_SIZE", "8"}}, [](CUcontext first) {
        CUcontext second = fake::create_context(1);
        fake::launch(first, {.name = "a", .duration = 5us, .blocks = 12}, 3);
        fake::launch(second, {.name = "b"}, 2);
        fake::synchronize(second);
      });
  EXPECT_THAT(run.err, testing::MatchesRegex("utilyze: wrote trace.bin \\(5 kernels[^\n]*\n"));
  EXPECT_EQ(run.out, "");

  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"a", 3}, {"b", 2}}));
  EXPECT_THAT(trace.losses(), IsEmpty());
  EXPECT_THAT(trace.notices(), IsEmpty());
  const Kernel& kernel = trace.all<Kernel>().at(0);
  EXPECT_EQ(kernel.end - kernel.start, 5000U);
  EXPECT_EQ(kernel.stream, 7U);
  EXPECT_EQ(kernel.shape->grid, (Dim3{12, 1, 1}));
  EXPECT_EQ(kernel.shape->block, (Dim3{256, 1, 1}));
  EXPECT_EQ(kernel.shape->registers, 32U);
  EXPECT_EQ(kernel.shape->shared_bytes, 1536U);
  EXPECT_EQ(trace.all<Kernel>().back().device, 1U);

  ASSERT_EQ(trace.all<Device>().size(), 2U);
  const Device& device = trace.all<Device>()[1];
  EXPECT_EQ(device.uuid, "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1");
  EXPECT_EQ(device.name, "Fake GPU B");
  EXPECT_EQ(device.max_warps_per_sm, 64U);
  const Process& process = trace.all<Process>().at(0);
  EXPECT_EQ(process.rank, 3U);
  EXPECT_EQ(process.world_size, 8U);
  EXPECT_EQ(process.job, "42");
  EXPECT_NE(process.host, "");
}

TEST_F(Tracing, AGraphOfThreeKernelsReplayedTenTimesGivesThirty) {
  record({}, [](CUcontext context) {
    for (int i = 0; i < 10; ++i) {
      fake::launch_graph(context, {{.name = "a"}, {.name = "b"}, {.name = "c"}});
    }
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"a", 10}, {"b", 10}, {"c", 10}}));
  EXPECT_EQ(trace.all<Kernel>().at(0).graph, 2U);
}

template <class Record>
Record transfer(CUpti_ActivityKind kind, std::uint64_t bytes) {
  Record record{};
  record.kind = kind;
  record.bytes = bytes;
  record.start = 100;
  record.end = 200;
  return record;
}

TEST_F(Tracing, RecordsCopiesPeerCopiesAndMemsets) {
  record({}, [](CUcontext) {
    auto copy = transfer<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, 4096);
    copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    fake::emit(copy);
    auto peer = transfer<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, 1);
    peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    peer.dstDeviceId = 1;
    fake::emit(peer);
    fake::emit(transfer<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 64));
  });
  const Recorded trace("trace.bin");
  const std::vector<Copy>& copies = trace.all<Copy>();
  ASSERT_EQ(copies.size(), 2U);
  EXPECT_EQ(copies[0].kind, CopyKind::kHostToDevice);
  EXPECT_EQ(copies[0].from_memory, MemoryKind::kPageable);
  EXPECT_EQ(copies[0].bytes, 4096U);
  EXPECT_EQ(copies[0].to_device, std::nullopt);
  EXPECT_EQ(copies[1].from_device, 0U);
  EXPECT_EQ(copies[1].to_device, 1U);
  EXPECT_EQ(trace.all<Memset>().at(0).bytes, 64U);
}

TEST_F(Tracing, ABatchOfCopiesKeepsItsCountWhereCuptiGivesOne) {
  for (const std::uint32_t version : {24U, 26U}) {
    record(
        {},
        [](CUcontext) {
          auto copy = transfer<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, 4096);
          for (const std::uint64_t count : {1U, 8U}) {
            copy.copyCount = count;
            fake::emit(copy);
          }
        },
        [version](fake::Machine& machine) { machine.version = version; });
    const Recorded trace("trace.bin");
    EXPECT_EQ(trace.all<Copy>().at(0).count, std::nullopt);
    EXPECT_EQ(trace.all<Copy>().at(1).count.value_or(1), version == 26 ? 8U : 1U);
  }
}

TEST_F(Tracing, AKernelInAGreenContextHasThatContextsSms) {
  record({}, [](CUcontext context) {
    fake::launch(fake::create_green_context(context, 16));
    fake::launch(fake::create_green_context(context, 24));
    fake::launch(context);
  });
  const Recorded trace("trace.bin");
  const std::vector<Kernel>& kernels = trace.all<Kernel>();
  EXPECT_EQ(kernels.at(0).shape->sm_count, 16U);
  EXPECT_EQ(kernels.at(1).shape->sm_count, 24U);
  EXPECT_EQ(kernels.at(2).shape->sm_count, std::nullopt);
}

TEST_F(Tracing, AMigInstanceHasItsOwnUuidAndItsGpusClocks) {
  record(
      {},
      [](CUcontext) {
        wait_until([] { return fake::machine().calls["nvmlDeviceGetClockInfo"] >= 3; });
      },
      [](fake::Machine& machine) { machine.mig = true; });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Device>().at(0).uuid, "MIG-b0b0b0b0-b0b0-b0b0-b0b0-b0b0b0b0b0b0");
  EXPECT_EQ(trace.all<ClockReading>().at(0).sm_mhz, 1000U);
  EXPECT_EQ(trace.all<ClockReading>().at(0).power_mw, std::nullopt);
  EXPECT_EQ(trace.all<ClockReading>().at(0).power_limit_mw, std::nullopt);
}

TEST_F(Tracing, ImpossibleRecordsOfAnUnknownCuptiAreCountedAndNotRead) {
  record(
      {},
      [](CUcontext context) {
        fake::launch(context, {.name = "good"}, 2);
        fake::launch(context, {.name = "no grid", .blocks = 0});
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a number where the name used to be.
        const auto* number = reinterpret_cast<const char*>(std::uintptr_t{0x1234});
        fake::launch(context, {.name_in_record = number});
        auto copy = transfer<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, 1);
        copy.deviceId = 1U << 30U;
        fake::emit(copy);
      },
      [](fake::Machine& machine) { machine.version = 130300; });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"good", 2}}));
  EXPECT_EQ(trace.losses(), (Losses{{"unusable_events", 3}}));
  EXPECT_THAT(trace.notices(), ElementsAre("activity/cupti_too_new"));
}

TEST_F(Tracing, PeerCopiesCostNothingUntilThereCanBeAny) {
  const std::vector<std::function<void()>> openings{
      [] { fake::create_context(0); },
      [] { fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle_v2); },
      [] { fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemImportFromShareableHandle); },
      [] { fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemPoolImportFromShareableHandle); }};
  for (const auto& open_the_way : openings) {
    record(
        {},
        [&](CUcontext context) {
          fake::reset_device(context);
          fake::create_context(0);
          fake::emit(transfer<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, 1));
          open_the_way();
          fake::emit(transfer<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, 2));
        },
        [](fake::Machine& machine) { machine.visible_devices = 1; });
    EXPECT_THAT(Recorded("trace.bin").all<Copy>(), ElementsAre(testing::Field(&Copy::bytes, 2)));
  }
}

void marker(CUpti_ActivityFlag flag, std::uint32_t id, Time time, const char* name) {
  CUpti_ActivityMarker2 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MARKER;
  record.flags = flag;
  record.id = id;
  record.timestamp = time;
  record.name = name;
  record.objectId.pt.threadId = 99;
  fake::emit(record);
}

TEST_F(Tracing, OnlyNvtxPaysForSystemThreadIds) {
  const auto asked = [] {
    const std::scoped_lock lock(fake::machine().mutex);
    return fake::machine().calls.contains("cuptiSetThreadIdType");
  };
  record({{"NVTX_INJECTION64_PATH", LIBUTILYZE}}, [&](CUcontext) { EXPECT_TRUE(asked()); });
  record({}, [&](CUcontext) {
    EXPECT_FALSE(asked());
    reinterpret_cast<int (*)(void*)>(entry_point("InitializeInjectionNvtx2"))(nullptr);
    EXPECT_TRUE(asked());
  });
}

TEST_F(Tracing, PairsNvtxRangesWhicheverEndComesFirst) {
  record({}, [](CUcontext) {
    marker(CUPTI_ACTIVITY_FLAG_MARKER_INSTANTANEOUS, 9, 5, "before NVTX is attached");
    EXPECT_EQ(reinterpret_cast<int (*)(void*)>(entry_point("InitializeInjectionNvtx2"))(nullptr),
              1);
    marker(CUPTI_ACTIVITY_FLAG_MARKER_START, 1, 10, "in order");
    marker(CUPTI_ACTIVITY_FLAG_MARKER_END, 1, 20, nullptr);
    marker(CUPTI_ACTIVITY_FLAG_MARKER_END, 2, 40, nullptr);
    marker(CUPTI_ACTIVITY_FLAG_MARKER_START, 2, 30, "reversed");
    marker(CUPTI_ACTIVITY_FLAG_MARKER_START, 3, 50, "open");
    marker(CUPTI_ACTIVITY_FLAG_MARKER_END, 4, 60, nullptr);
    marker(CUPTI_ACTIVITY_FLAG_MARKER_INSTANTANEOUS, 5, 70, "not \xff UTF-8");
  });
  const Recorded trace("trace.bin");
  using testing::_;
  using testing::FieldsAre;
  EXPECT_THAT(trace.all<Range>(), ElementsAre(FieldsAre(10, 20, "in order", "", 99, false),
                                              FieldsAre(30, 40, "reversed", "", 99, false),
                                              FieldsAre(50, _, "open", "", 99, true)));
  EXPECT_THAT(trace.all<Mark>(), ElementsAre(FieldsAre(70, "not \\xff UTF-8", "", 99)));
  EXPECT_EQ(trace.losses(), (Losses{{"unpaired_ranges", 1}}));
}

TEST_F(Tracing, NotesLaunchCallsOnlyOnceNvtxIsInUse) {
  record({}, [](CUcontext context) {
    fake::launch(context, {.name = "before"});
    fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync);
    reinterpret_cast<int (*)(void*)>(entry_point("InitializeInjectionNvtx2"))(nullptr);
    fake::launch(context, {.name = "after"});
    std::jthread([context] { fake::launch_graph(context, {{.name = "node"}}); }).join();
    fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync);
    fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2);
    fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2);
    fake::call_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphAddMemcpyNode);
    fake::switch_profiler(false);
    fake::launch(context, {.name = "paused"});
  });
  const Recorded trace("trace.bin");
  const std::vector<LaunchCall>& calls = trace.all<LaunchCall>();
  const std::vector<Kernel>& kernels = trace.all<Kernel>();
  ASSERT_EQ(calls.size(), 4);
  ASSERT_EQ(kernels.size(), 3);
  EXPECT_EQ(calls[0].correlation, kernels[1].correlation);
  EXPECT_LE(calls[0].start, kernels[1].start);
  EXPECT_EQ(calls[0].thread, trace.all<Process>()[0].pid);
  EXPECT_EQ(calls[1].correlation, kernels[2].correlation);
  EXPECT_NE(calls[1].thread, calls[0].thread);
}

TEST_F(Tracing, RecordsTheClocksOfEachGpuInUse) {
  record({}, [](CUcontext) {
    fake::create_context(2);
    wait_until([] {
      return fake::machine().calls["nvmlDeviceGetHandleByUUID"] == 2 &&
             fake::machine().calls["nvmlDeviceGetPowerUsage"] >= 3;
    });
  });
  const Recorded trace("trace.bin");
  using testing::FieldsAre;
  using testing::Gt;
  const auto first = FieldsAre(0, Gt(0), 1000, 2000, 300'000, 700'000, 4);
  const auto last = FieldsAre(2, Gt(0), 1002, 2002, std::nullopt, 700'000, 4);
  EXPECT_THAT(trace.all<ClockReading>(),
              testing::AllOf(testing::Contains(first), testing::Contains(last),
                             testing::Each(testing::AnyOf(first, last))));
}

TEST_F(Tracing, SaysWhyThereAreNoClocks) {
  record({}, [](CUcontext) {}, [](fake::Machine& m) { m.failures["nvmlInit_v2"] = {}; });
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("clocks/unavailable"));
  record({{"UTILYZE_CLOCKS", "off"}}, [](CUcontext) {});
  EXPECT_TRUE(Recorded("trace.bin").all<ClockReading>().empty());
}

TEST_F(Tracing, KeepsEveryLaunchOfSixteenThreads) {
  record({}, [](CUcontext context) {
    std::vector<std::jthread> threads(16);
    for (std::jthread& thread : threads) {
      thread =
          std::jthread([context] { fake::launch(context, {.name = "k", .duration = 1ns}, 5000); });
    }
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"k", 80'000}}));
  EXPECT_FALSE(trace.losses().contains("queue_overflow"));
}

TEST_F(Tracing, CopiesNamesBeforeADeviceResetMakesThemStale) {
  record({}, [](CUcontext context) {
    std::string name = "before";
    fake::launch(context, {.name = name.c_str()}, 4);
    fake::reset_device(context);
    name.front() = 'X';
    CUcontext again = fake::create_context(0);
    fake::launch(again, {.name = "after", .duration = 5ms}, 2);
  });
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"before", 4}, {"after", 2}}));
  EXPECT_THAT(trace.notices(), IsEmpty());
  EXPECT_GE(trace.all<Sample>().back().end, trace.all<Kernel>().back().end);
}

TEST_F(Tracing, AKernelStillRunningAtExitHasNoTimesAndDoesNotHoldUpTheExit) {
  const Outcome run = in_child([] {
    inject();
    fake::launch(fake::create_context(0), {.duration = 1h});
  });
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(Recorded("trace.bin").all<Kernel>().at(0).end, 0U);
}

TEST_F(Tracing, InjectingTwiceRecordsOnce) {
  record({}, [](CUcontext context) {
    inject();
    fake::launch(context);
  });
  EXPECT_EQ(shell("ls").out, "trace.bin\n");
  EXPECT_EQ(Recorded("trace.bin").all<Kernel>().size(), 1U);
}

TEST_F(Tracing, PrefersTheApplicationsCuptiThenTheNamedOne) {
  const auto used = [](const Variables& variables, const char* loaded) {
    Variables debugging = variables;
    debugging["UTILYZE_LOG"] = "debug";
    return in_child([&] { inject(debugging, loaded); }).err;
  };
  const std::string toolkit = std::filesystem::path(FAKE_CUPTI).parent_path().parent_path();
  EXPECT_THAT(used({{"UTILYZE_CUPTI", FAKE_CUPTI}}, FAKE_OLD_CUPTI),
              HasSubstr("using " FAKE_OLD_CUPTI));
  EXPECT_THAT(used({{"UTILYZE_CUPTI", FAKE_OLD_CUPTI}, {"CUDA_HOME", toolkit}}, nullptr),
              HasSubstr("using " FAKE_OLD_CUPTI));
  EXPECT_THAT(used({{"UTILYZE_CUPTI", "/no/such/libcupti.so"}}, nullptr),
              HasSubstr("/no/such/libcupti.so"));
  EXPECT_THAT(Recorded("trace.bin").notices(), ElementsAre("activity/no_cupti"));
}

TEST_F(Tracing, RefusesACuptiWhoseRecordsItMightMisread) {
  record(
      {}, [](CUcontext context) { fake::launch(context); },
      [](fake::Machine& machine) { machine.version = 140000; });
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.all<Notice>().at(0).message, HasSubstr("140000"));
  EXPECT_EQ(trace.losses(), (Losses{{"tracing_stopped", -1}}));
}

}  // namespace
}  // namespace utilyze::test

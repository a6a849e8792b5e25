// The library as a guest: whatever the host or CUPTI does, the host runs on and the trace is
// honest.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <sstream>
#include <thread>

#include "support/injection.h"

namespace {
bool g_forked = false;
}  // namespace

// A forked child has only one of its parent's threads, so what the others held looks leaked.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __lsan_is_turned_off() { return g_forked ? 1 : 0; }

namespace utilyze::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Hosts = InjectionTest;

void ten_kernels(CUcontext context) { fake::launch(context, {.name = "k"}, 10); }

TEST_F(Hosts, AForkedChildThatExitsOrExecsLeavesTheTraceAlone) {
  const Outcome run = record({}, [](CUcontext context) {
    ten_kernels(context);
    for (const bool exec : {false, true}) {
      if (fork() == 0) {
        g_forked = true;
        if (exec) {
          execl("/bin/sh", "sh", "-c", "! ls -l /proc/$$/fd | grep trace.bin", nullptr);
        }
        std::exit(0);
      }
      int status = -1;
      wait(&status);
      EXPECT_EQ(status, 0);
    }
    ten_kernels(context);
  });
  EXPECT_EQ(run.err.find("wrote"), run.err.rfind("wrote"));
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"k", 20}}));
  EXPECT_THAT(trace.losses(), IsEmpty());
}

TEST_F(Hosts, AForkWaitsUntilWeAreOutOfNvml) {
  record(
      {},
      [](CUcontext) {
        wait_until([] {
          return fake::machine().inside_nvml || fake::machine().calls.contains("nvmlInit_v2");
        });
        if (fork() == 0) {
          _exit(fake::machine().inside_nvml ? 1 : 0);
        }
        int status = -1;
        wait(&status);
        EXPECT_EQ(status, 0);
      },
      [](fake::Machine& machine) { machine.nvml_start_up = 200ms; });
}

class SuddenDeath : public InjectionTest, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Hosts, SuddenDeath, testing::Values(0, SIGABRT, SIGTERM, SIGKILL));

TEST_P(SuddenDeath, KeepsWhatRanTwoSecondsBefore) {
  const Outcome run = in_child([] {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    inject();
    ten_kernels(fake::create_context(0));
    std::this_thread::sleep_for(2s);
    kill(getpid(), GetParam());
    _exit(0);
  });
  EXPECT_EQ(run.status, GetParam() == 0 ? 0 : 128 + GetParam());
  const Recorded trace("trace.bin");
  EXPECT_EQ(trace.counts(), (Counts{{"k", 10}}));
  EXPECT_FALSE(trace.all<Sample>().empty());
  EXPECT_EQ(trace.losses().count("cut_off"), 1U);
}

TEST_F(Hosts, SignalHandlersMasksAndDeliveryStayTheHosts) {
  const auto state = [] { return read_file("/proc/thread-self/status"); };
  const auto line = [](const std::string& text, const char* key) {
    return text.substr(text.find(key), 25);
  };
  const Outcome run = in_child([&] {
    std::thread([] {}).join();  // The C library claims a signal for itself with the first thread.
    const std::string before = state();
    inject();
    ten_kernels(fake::create_context(0));
    for (const char* key : {"SigBlk", "SigIgn", "SigCgt"}) {
      EXPECT_EQ(line(state(), key), line(before, key));
    }
    // If a thread of ours took this signal, it would kill the process.
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
    kill(getpid(), SIGUSR1);
    std::this_thread::sleep_for(50ms);
    EXPECT_EQ(sigwaitinfo(&awaited, nullptr), SIGUSR1);
  });
  EXPECT_EQ(run.status, 0) << run.out;
}

TEST_F(Hosts, AClosedStandardErrorRaisesNoSignal) {
  record(
      {},
      [](CUcontext context) {
        std::array<int, 2> ends{};
        ASSERT_EQ(pipe(ends.data()), 0);
        dup2(ends[1], STDERR_FILENO);
        close(ends[0]);
        fake::create_context(1);
        ten_kernels(context);
      },
      [](fake::Machine& machine) { machine.busy_devices = {1}; });
  EXPECT_EQ(Recorded("trace.bin").all<Kernel>().size(), 10U);
}

TEST_F(Hosts, WithStandardStreamsClosedTheTraceDoesNotTakeTheirPlace) {
  record(
      {},
      [](CUcontext context) {
        static_cast<void>(write(STDOUT_FILENO, "output", 6) + write(STDERR_FILENO, "errors", 6));
        ten_kernels(context);
      },
      [](fake::Machine&) { close(STDOUT_FILENO), close(STDERR_FILENO); });
  EXPECT_THAT(Recorded("trace.bin").losses(), IsEmpty());
}

TEST_F(Hosts, AnEarlierCuptiClientIsNamedAndLeftAlone) {
  const Outcome run = record(
      {}, ten_kernels, [](fake::Machine& machine) { machine.other_subscriber = "Nsight Systems"; });
  EXPECT_THAT(run.err, HasSubstr("another tool already uses CUPTI"));
#if CUPTI_API_VERSION >= 130000
  EXPECT_THAT(run.err, HasSubstr("Nsight Systems"));
#endif
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.notices(), ElementsAre("activity/other_client"));
  EXPECT_EQ(trace.losses(), (Losses{{"tracing_stopped", -1}}));
}

TEST_F(Hosts, WeFinishBeforeTheProfilerIsTornDownWheneverItStarted) {
  for (const Variables& variables :
       {Variables{{"UTILYZE_COUNTERS", "exact"}}, Variables{{"UTILYZE_SAMPLER_WAIT", "0"}}}) {
    record(variables, ten_kernels,
           [](fake::Machine& machine) { machine.profiler_start_up = 50ms; });
    EXPECT_THAT(Recorded("trace.bin").notices(), IsEmpty());
  }
}

TEST_F(Hosts, WithoutADriverCuptiIsNeverCalled) {
  // NVTX starts us even where there is no GPU.
  const Outcome missing = in_child([] {
    ASSERT_NE(dlopen(FAKE_CUPTI, RTLD_NOW), nullptr);
    if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) {
      EXPECT_EQ(reinterpret_cast<int (*)(void*)>(entry_point("InitializeInjectionNvtx2"))(nullptr),
                0);
      EXPECT_THAT(fake::machine().calls, IsEmpty());
    }
  });
  EXPECT_EQ(missing.status, 0) << missing.out;

  const Outcome stub = record(
      {}, [](CUcontext) { EXPECT_FALSE(fake::machine().calls.contains("cuptiGetVersion")); },
      [](fake::Machine& machine) {
        machine.failures["cuDriverGetVersion"] = {CUDA_ERROR_STUB_LIBRARY};
      });
  EXPECT_THAT(stub.err, HasSubstr("the toolkit's stub"));
}

TEST_F(Hosts, AnUnwritablePathIsSaidOnce) {
  write_file("file", "");
  const Outcome run = record({{"UTILYZE_OUTPUT", "file/trace.bin"}}, ten_kernels);
  EXPECT_THAT(run.err,
              testing::MatchesRegex(
                  "utilyze: Nothing is recorded: file/trace.bin: Not a directory[^\n]*\n"));
}

TEST_F(Hosts, AFullDiskStopsTheRecordingAndItsCost) {
  const Outcome run = record({{"UTILYZE_OUTPUT", "/dev/full"}}, [](CUcontext context) {
    wait_until(
        [] { return !fake::machine().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); });
    ten_kernels(context);
  });
  EXPECT_THAT(run.err, HasSubstr("No space left on device"));
  EXPECT_THAT(run.err, HasSubstr("/dev/full is incomplete"));
}

TEST_F(Hosts, AFileSizeLimitRaisesNoSignalAndLeavesAReadableTrace) {
  record(
      {},
      [](CUcontext context) {
        for (unsigned blocks = 1; blocks < 5000; ++blocks) {
          fake::launch(context,
                       {.duration = 1ns * (blocks * 7919 % 997), .blocks = blocks * blocks});
        }
      },
      [](fake::Machine&) {
        const rlimit limit{2000, 2000};
        setrlimit(RLIMIT_FSIZE, &limit);
      });
  EXPECT_EQ(Recorded("trace.bin").losses(), (Losses{{"cut_off", 1}}));
}

TEST_F(Hosts, ADiskThatHangsDoesNotHangTheExit) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const int stalled = open("pipe", O_RDWR | O_NONBLOCK);
  while (write(stalled, "x", 1) == 1) {
  }
  EXPECT_THAT(record({{"UTILYZE_OUTPUT", "pipe"}}, ten_kernels).err, HasSubstr("too slow"));
  close(stalled);
}

TEST_F(Hosts, ACuptiThatHangsDoesNotHangTheExit) {
  record(
      {},
      [](CUcontext) {
        wait_until([] {
          return fake::machine().callbacks.contains(
              {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch});
        });
      },
      [](fake::Machine& machine) { machine.hang_in_flush = true; });
  EXPECT_EQ(Recorded("trace.bin").losses().at("tracing_stopped"), -1);
}

TEST_F(Hosts, DroppedRecordsAreCountedAndAFailingQueryIsUnknownNotZero) {
  record({}, ten_kernels, [](fake::Machine& machine) { machine.dropped_records = 17; });
  EXPECT_EQ(Recorded("trace.bin").losses(), (Losses{{"dropped_records", 17}}));

  record({}, ten_kernels, [](fake::Machine& machine) {
    machine.failures["cuptiActivityGetNumDroppedRecords"] = {};
  });
  EXPECT_EQ(Recorded("trace.bin").losses(), (Losses{{"dropped_records", -1}}));
}

TEST_F(Hosts, AFatalErrorInCuptiEndsTheTraceWithItsMessage) {
  const Outcome run = record({}, [](CUcontext) { fake::fatal_error("the sky fell"); });
  EXPECT_THAT(run.err, HasSubstr("the sky fell"));
  const Recorded trace("trace.bin");
  EXPECT_THAT(trace.notices(), Contains("activity/cupti_fatal"));
  EXPECT_EQ(trace.losses().at("tracing_stopped"), -1);
}

TEST_F(Hosts, AMistypedSettingGetsOneLineAndTheDefault) {
  const Outcome run =
      record({{"UTILYZE_COUNTERS", "sampeld\n"}, {"UTILYZE_LOG", "error"}}, ten_kernels);
  EXPECT_EQ(run.err,
            "utilyze: UTILYZE_COUNTERS='sampeld\\x0a' is not sampled, exact, stalls or off; using "
            "sampled.\n");
  EXPECT_FALSE(Recorded("trace.bin").all<Sample>().empty());
  EXPECT_EQ(record({{"UTILYZE_COUNTERS", "x"}, {"UTILYZE_LOG", "off"}}, ten_kernels).err, "");
}

class EveryCall : public InjectionTest, public testing::WithParamInterface<const char*> {
 protected:
  static void application(CUcontext context) {
    ten_kernels(context);
    fake::reset_device(context);
    ten_kernels(fake::create_context(0));
  }

  static std::vector<std::string> functions_called() {
    std::istringstream names(in_child([] {
                               static_cast<void>(std::atexit([] {
                                 const std::scoped_lock lock(fake::machine().mutex);
                                 for (const auto& [name, count] : fake::machine().calls) {
                                   std::cout << name << '\n';
                                 }
                               }));
                               inject({{"UTILYZE_COUNTERS", GetParam()}});
                               application(fake::create_context(0));
                             }).out);
    return {std::istream_iterator<std::string>(names), {}};
  }
};
INSTANTIATE_TEST_SUITE_P(Hosts, EveryCall, testing::Values("sampled", "exact"));

TEST_P(EveryCall, MayFailWithoutHarmOrSilence) {
  const std::vector<std::string> functions = functions_called();
  ASSERT_GT(functions.size(), 30U);
  for (const std::string& function : functions) {
    for (const int after_calls : {0, 1}) {
      SCOPED_TRACE(function + " fails after " + std::to_string(after_calls) + " calls");
      std::filesystem::remove("trace.bin");
      record({{"UTILYZE_COUNTERS", GetParam()}}, application, [&](fake::Machine& machine) {
        machine.failures[function] = {CUPTI_ERROR_UNKNOWN, after_calls};
      });
      const Recorded trace("trace.bin");
      const auto losses = trace.losses();
      EXPECT_FALSE(losses.contains("cut_off"));
      EXPECT_TRUE(trace.all<Kernel>().size() == 20 || !losses.empty());
      const bool has_counters =
          !trace.all<Sample>().empty() || trace.all<Measurement>().size() == 3;
      EXPECT_TRUE(has_counters || !losses.empty() || !trace.notices().empty());
    }
  }
}

}  // namespace
}  // namespace utilyze::test

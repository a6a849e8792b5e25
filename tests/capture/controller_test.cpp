// Who may switch recording on and off, and in which order.
#include <sys/socket.h>
#include <sys/un.h>
#include <utilyze/utilyze.h>

#include <random>

#include "base/channel.h"
#include "capture/core/recording_state.h"
#include "settings/requests.h"
#include "support/injection.h"

namespace utilyze::test {
namespace {

TEST(RecordingState, FollowsFromTheDemandsAndTheSettings) {
  using enum capture::RecordingState;
  struct Row {
    capture::Demands demands;
    std::array<capture::RecordingState, 3> states;  // Continuous, in bursts, and on request.
  };
  const std::array<Row, 13> rows{{
      {{}, {kContinuous, kBetweenBursts, kStandingBy}},
      {{.is_delayed = true}, {kDelayed, kDelayed, kDelayed}},
      {{.is_stopped = true}, {kStopped, kStopped, kStopped}},
      {{.is_delayed = true, .is_stopped = true}, {kDelayed, kDelayed, kDelayed}},
      {{.holds = {1, 0, 0}}, {kContinuous, kForRequest, kForRequest}},
      {{.holds = {0, 2, 0}}, {kContinuous, kForBlock, kForBlock}},
      {{.holds = {0, 0, 1}}, {kContinuous, kInBurst, kInBurst}},
      {{.is_delayed = true, .holds = {1, 0, 0}}, {kForRequest, kForRequest, kForRequest}},
      {{.is_stopped = true, .holds = {0, 1, 0}}, {kForBlock, kForBlock, kForBlock}},
      {{.is_stopped = true, .holds = {1, 1, 0}}, {kForRequest, kForRequest, kForRequest}},
      {{.is_stopped = true, .holds = {0, 0, 1}}, {kEndingBurst, kEndingBurst, kEndingBurst}},
      {{.has_ended = true}, {kEnded, kEnded, kEnded}},
      {{.has_ended = true, .holds = {1, 1, 1}}, {kEnded, kEnded, kEnded}},
  }};
  std::array<Settings, 3> modes;
  modes[1].overhead = modes[2].overhead = 0.01;
  modes[2].start_on_request = true;
  for (const Row& row : rows) {
    for (std::size_t mode = 0; mode < modes.size(); ++mode) {
      EXPECT_EQ(state_of(row.demands, modes.at(mode)), row.states.at(mode))
          << "row " << &row - rows.data() << ", mode " << mode;
    }
  }
}

class Controller : public InjectionTest {
 protected:
  /// All that the application and `utilyze record` have asked for.
  struct Asked {
    bool is_started = false;
    int blocks = 0;
    std::optional<Channel> request{};
  };

  static bool traces_kernels() {
    const std::scoped_lock lock(fake::machine().mutex);
    return fake::machine().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  }

  static void begin_block() {
    using Begin = int (*)(const char*, const char*);
    EXPECT_GE(reinterpret_cast<Begin>(entry_point("utilyze_begin_block"))("block", nullptr), 0);
  }

  static void end_block() {
    reinterpret_cast<int (*)(const char*)>(entry_point("utilyze_end_block"))("block");
  }

  /// The name on which the library in this very process listens.
  static std::string own_socket() {
    for (int descriptor = 3; descriptor < 2048; ++descriptor) {
      sockaddr_un address{};
      socklen_t size = sizeof address - 1;
      if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
          std::string_view(&address.sun_path[1]).starts_with(request::kSocketPrefix)) {
        return &address.sun_path[1];
      }
    }
    fake::violation("the library does not listen for requests");
  }

  static void toggle_request(std::optional<Channel>& channel) {
    if (!channel) {
      channel = std::move(*Channel::connect(own_socket()));
      EXPECT_TRUE(channel->send({request::kRecord, "600000000000"}).ok());
      return;
    }
    EXPECT_TRUE(channel->send({request::kEnd}).ok());
    Message message;
    while (message.empty() || message.front() != request::kDone) {
      message = *channel->receive(kStepTimeout);
    }
    EXPECT_EQ(message, Message{request::kDone});
    channel.reset();
  }

  static void move(Asked& asked, std::mt19937& random) {
    const auto choice = random() % 8;
    if (choice < 2) {
      asked.is_started = random() % 3 == 0;
      asked.is_started ? utilyze_start() : utilyze_stop();
    } else if (choice == 2 && asked.blocks < 2) {
      begin_block();
      ++asked.blocks;
    } else if (choice < 6) {
      end_block();  // One that has not begun must not take the request's hold.
      asked.blocks = std::max(asked.blocks - 1, 0);
    } else if (choice == 6 || asked.request) {
      toggle_request(asked.request);
    }
  }

  /// Each kernel is named for whether it is to be recorded. The last ones give the count.
  static void walk(CUcontext context, unsigned seed, bool is_continuous) {
    begin_block();  // A process that stands by has no file before this.
    end_block();
    std::mt19937 random(seed);
    Asked asked;
    int expected = 0;
    for (int step = 0; step < 40; ++step) {
      move(asked, random);
      if (asked.request) {
        wait_until(traces_kernels);  // Its hold is taken on another thread.
      }
      const bool records = (is_continuous && asked.is_started) || asked.blocks > 0 || asked.request;
      ASSERT_EQ(traces_kernels(), records) << "step " << step;
      fake::launch(context, {.name = records ? "wanted" : "unwanted"});
      fake::synchronize(context);
      expected += records ? 1 : 0;
    }
    begin_block();  // The program ends while it holds recording on.
    fake::launch(context, {.name = "expected"}, expected);
  }
};

TEST_F(Controller, KernelsAreRecordedExactlyWhileSomebodyAsksInAnyOrder) {
  for (const std::string start : {"api", "request"}) {
    for (unsigned seed = 1; seed <= 3; ++seed) {
      const std::string output = start + std::to_string(seed);
      SCOPED_TRACE(output);
      record({{"UTILYZE_START", start}, {"UTILYZE_COUNTERS", "off"}, {"UTILYZE_OUTPUT", output}},
             [&](CUcontext context) { walk(context, seed, start == "api"); });
      const Recorded trace(output);
      const int expected = trace.counts().at("expected");
      EXPECT_EQ(trace.counts(), (Counts{{"expected", expected}, {"wanted", expected}}));
      EXPECT_THAT(trace.losses(), testing::IsEmpty());
    }
  }
}

}  // namespace
}  // namespace utilyze::test

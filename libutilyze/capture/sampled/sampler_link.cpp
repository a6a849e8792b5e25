#include "capture/sampled/sampler_link.h"

#include <unistd.h>

#include <cerrno>

#include "base/error_codes.h"
#include "base/log.h"
#include "capture/core/helper_process.h"
#include "capture/sampled/sampler_messages.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {
namespace {

constexpr const char* kSamplerProgram = "utilyze-sampler";
/// A sampler that is just ending drops those who join it.
constexpr int kMaxConnections = 3;
constexpr int kMaxDeaths = 3;  ///< In a row, with no long life between them.
constexpr std::chrono::seconds kLongLife{30};
constexpr std::chrono::milliseconds kLinkPoll{10};
constexpr std::chrono::seconds kMaxSamplerStart{30};

}  // namespace

SamplerLink::SamplerLink(std::string uuid, const std::string& cupti_path,
                         const SamplerSettings& settings)
    : uuid_(std::move(uuid)),
      arguments_{find_helper(kSamplerProgram), uuid_, cupti_path,
                 settings.interval ? std::to_string(settings.interval->count()) : "auto"} {
  arguments_.insert(arguments_.end(), settings.metrics.begin(), settings.metrics.end());
  std::string identity = UTILYZE_VERSION;
  for (const std::string& argument : arguments_) {
    identity.append(argument).push_back('\0');
  }
  name_ = "utilyze-sampler/" + std::to_string(geteuid()) + "/" +
          hexadecimal(std::hash<std::string>()(identity));
}

void SamplerLink::set_channel(std::optional<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  channel_ = std::move(channel);
}

// A failure shows when run() next receives.
void SamplerLink::send(const char* word) {
  const std::scoped_lock lock(mutex_);
  if (channel_) {
    static_cast<void>(channel_->send({word}, {}));
  }
}

void SamplerLink::send_wanted(bool wanted) {
  if (is_wanted_.exchange(wanted) != wanted) {
    send(wanted ? sampler_message::kWanted : sampler_message::kUnwanted);
  }
}

// Whoever gets the name starts the process, so two hosts that start together get one sampler.
Status SamplerLink::start_process() {
  if (arguments_.front().empty() || uuid_.empty()) {
    return Status::error(std::string(kSamplerProgram) + " is not beside the library");
  }
  if (adopts_orphans()) {
    return Status::error("it would become this process's child");
  }
  const Result<Listener> listener = Listener::open(name_);
  if (!listener.ok()) {
    return listener.status().is(errno_code(EADDRINUSE)) ? Status() : listener.status();
  }
  HelperCommand command{arguments_, helper_environment(), listener->descriptor()};
  command.environment["CUDA_VISIBLE_DEVICES"] = uuid_;
  return start_helper(command);
}

Status SamplerLink::connect(const Signal& stop) {
  Status status;
  for (int attempt = 0; attempt < kMaxConnections; ++attempt) {
    UTILYZE_TRY(start_process());
    Result<Channel> channel = Channel::connect(name_);
    Result<Message> greeting = channel.ok() ? Result(Message()) : Result<Message>(channel.status());
    for (const auto deadline = Clock::now() + kMaxSamplerStart;
         greeting.ok() && greeting->empty();) {
      if (stop.raised() || Clock::now() > deadline) {
        return Status::error("it did not answer in time");
      }
      greeting = channel->receive(kLinkPoll);
    }
    if (greeting.ok() && greeting->front() != sampler_message::kReady) {
      return Status::error(greeting->back());
    }
    if (greeting.ok()) {
      set_channel(std::move(*channel));
      return {};
    }
    status = greeting.status();
  }
  return status;
}

Result<SamplerLink::End> SamplerLink::relay(Channel& channel, SampleSink& sink,
                                            const Signal& stop) {
  send(sampler_message::kStart);
  is_wanted_ = true;
  std::optional<Clock::time_point> deadline;
  while (!deadline || Clock::now() < *deadline) {
    send_wanted(sink.wants_now());
    if (!deadline && (stop.raised() || sink.is_over())) {
      send(sampler_message::kStop);
      deadline = Clock::now() + kStepTimeout / 2;
    }
    const Result<Message> message = channel.receive(kLinkPoll);
    UTILYZE_TRY(message.status());
    if (*message == Message{sampler_message::kReleased}) {
      return End::kReleased;
    }
    if (*message == Message{sampler_message::kHeld}) {
      return End::kHeld;
    }
    sampler_message::relay(*message, sink);
  }
  return Status::error("it does not answer");
}

SamplerLink::End SamplerLink::run(SampleSink& sink, const Signal& stop) {
  for (int deaths = 0; deaths < kMaxDeaths && !is_unavailable_; ++deaths) {
    if (const Status connected = channel_ ? Status() : connect(stop); !channel_) {
      log(LogLevel::kDebug, "the sampler has no process of its own: " + connected.message());
      is_unavailable_ = deaths == 0 && !stop.raised();
      break;
    }
    const Clock::time_point began = Clock::now();
    const Result<End> end = relay(*channel_, sink, stop);
    if (end.ok()) {
      return *end;
    }
    deaths = Clock::now() - began > kLongLife ? 0 : deaths;
    set_channel(std::nullopt);
    sink.lost(std::nullopt);
    sink.notice({source::kCounters, "sampler_died",
                 "Some counters are missing: the process utilyze-sampler ended or hung, or this "
                 "process was suspended.",
                 "If it was killed for memory, allow the job 200 MB more."});
    if (stop.raised()) {
      break;
    }
  }
  return is_unavailable_ ? End::kUnavailable : End::kHeld;
}

}  // namespace utilyze::capture

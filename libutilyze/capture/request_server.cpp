#include "capture/request_server.h"

#include <cerrno>

#include "base/error_codes.h"
#include "base/numbers.h"
#include "base/random_name.h"
#include "capture/threads/python_stacks.h"
#include "settings/requests.h"
#include "trace/losses.h"

namespace utilyze::capture {
namespace {

constexpr std::chrono::milliseconds kRequestPoll{10};
constexpr std::chrono::hours kMaxRequest{24};
constexpr std::chrono::seconds kMaxTimeToObject{5};
/// Attaching can hang in a process that is stuck inside the driver.
constexpr std::chrono::seconds kMaxBeyondRequest{30};
/// It does hang while a collective waits, and then the answer has been sent already.
constexpr std::chrono::seconds kMaxBeyondStandstill{7};

Result<Listener> listen_for_requests() {
  return Listener::open(std::string(request::kSocketPrefix) + random_name());
}

Status send_threads(const Channel& channel, const char* when) {
  const auto python = PythonStacks::open_interpreter();
  if (!python || !python->ok()) {
    return {};
  }
  for (const auto& stack : (*python)->all_threads()) {
    Message message{request::kThread, when};
    for (const inspect::PythonFrame& frame : stack) {
      message.insert(message.end(), {frame.file, std::to_string(frame.line), frame.function});
    }
    UTILYZE_TRY(channel.send(message));
  }
  return {};
}

}  // namespace

/// What the recording thread shares with the one that sends.
struct RequestServer::Recording {
  std::optional<std::string_view> offer(const trace::EncodedBytes& chunk) {
    const std::scoped_lock lock(mutex);
    if (!chunk.essential && unsent.size() > DiskWriter::kDefaultBacklog) {
      return loss::kSlowDisk;
    }
    unsent += chunk.bytes;
    return std::nullopt;
  }

  std::string take() {
    const std::scoped_lock lock(mutex);
    return std::exchange(unsent, {});
  }

  std::atomic<const char*> lasting = nullptr;
  std::mutex mutex;  // Innermost.
  std::string unsent;
  Status held;  // To be read once it is done.
  std::atomic<bool> is_done = false;
};

Status RequestServer::start() {
  const auto socket = std::make_shared<Result<Listener>>(listen_for_requests());
  if (!socket->status().is(errno_code(EMFILE)) && !socket->status().is(errno_code(ENFILE))) {
    UTILYZE_TRY(socket->status());
  }
  return listener_.start("utilyze-listen", [this, socket](const Signal& stop) {
    // The host may have used up its descriptors for a while, or have closed ours.
    Result<Listener>& listener = *socket;
    const auto is_open = [&] { return listener.ok() && listener->descriptor() >= 0; };
    for (bool must_wait = false; !stop.wait(std::chrono::seconds(must_wait ? 1 : 0));) {
      if (!is_open()) {
        listener = listen_for_requests();
      }
      Result<std::optional<Channel>> channel =
          listener.ok() ? listener->accept(kMaxRequest) : listener.status();
      must_wait = !channel.ok() && (!listener.ok() || is_open());
      if (channel.ok() && channel->has_value()) {
        serve(channel->value());
      }
    }
  });
}

void RequestServer::serve(Channel& channel) {
  const Status greeted =
      channel.send({request::kHello, process_.host, process_.program, process_.job,
                    process_.rank ? std::to_string(*process_.rank) : "", process_.array_element});
  const Result<Message> asked = greeted.ok() ? channel.receive(10 * kStepTimeout) : greeted;
  if (!asked.ok() || asked->size() < 2 || asked->front() != request::kRecord) {
    return;
  }
  is_serving_ = true;
  const auto time_in = [&](std::size_t field, Clock::duration most) {
    const std::chrono::nanoseconds time(
        field < asked->size() ? parse_whole<std::int64_t>((*asked)[field]).value_or(0) : 0);
    return std::clamp<Clock::duration>(time, {}, most);
  };
  if (!is_finishing_ && send_threads(channel, request::kBefore).ok()) {
    record(channel, time_in(1, kMaxRequest), time_in(2, kMaxTimeToObject));
  }
  is_serving_ = false;
}

void RequestServer::record(Channel& channel, Clock::duration length,
                           Clock::duration time_to_object) {
  const auto recording = std::make_shared<Recording>();
  const auto run = [this, recording, length, time_to_object](const Signal& stop) {
    recorder_.begin_copy([recording](const auto& chunk) { return recording->offer(chunk); });
    standstill_.look();  // Attaching to a process that is stuck may not return.
    recording->held = controller_.hold(Holder::kRequest, [&](const char* reason) {
      recording->lasting = reason;
      return !stop.wait(time_to_object + 2 * kRequestPoll);
    });
    if (recording->held.ok()) {
      stop.wait(length);
      controller_.release(Holder::kRequest);
    }
    standstill_.look();
    recorder_.end_copy();
    recording->is_done = true;
  };
  const bool is_free = recording_.stop();
  if (is_free) {
    recording_ = {};
  }
  if (!is_free || !recording_.start("utilyze-record", run).ok()) {
    static_cast<void>(channel.send({request::kDone, "an earlier recording has not ended"}));
    return;
  }
  Clock::time_point end = Clock::now() + length;
  const auto patience = [] {
    return Standstill::holds() ? kMaxBeyondStandstill : kMaxBeyondRequest;
  };
  bool has_looked_again = false;
  for (bool is_last = false; !is_last;) {
    is_last = recording->is_done || is_finishing_ || Clock::now() > end + patience();
    if (const char* reason = recording->lasting.exchange(nullptr)) {
      static_cast<void>(channel.send({request::kLasting, reason}));
      end += time_to_object;
    }
    const std::string bytes = recording->take();
    const bool looks =
        !is_finishing_ && Clock::now() >= end && !std::exchange(has_looked_again, true);
    const Result<Message> heard = channel.receive(is_last ? Clock::duration() : kRequestPoll);
    if (!heard.ok() || (!bytes.empty() && !channel.send({request::kTrace, bytes}).ok()) ||
        (looks && !send_threads(channel, request::kAfter).ok())) {
      recording_.request_stop();  // Nobody is left to read it.
      return;
    }
    if (*heard == Message{request::kEnd}) {
      recording_.request_stop();
    }
  }
  Message done{request::kDone};
  if (!recording->is_done) {
    if (!is_finishing_) {
      done.emplace_back("a call to CUPTI or the driver does not return");
    }
  } else if (!recording->held.ok()) {
    done.push_back(recording->held.message());
  }
  static_cast<void>(channel.send(done));
}

void RequestServer::finish() {
  is_finishing_ = true;
  poll_until([this] { return !is_serving_; });
}

}  // namespace utilyze::capture

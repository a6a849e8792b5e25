#include "capture/sampled/sampler_messages.h"

#include <cstring>

#include "base/numbers.h"
#include "trace/vocabulary.h"

namespace utilyze::capture::sampler_message {
namespace {

constexpr const char* kStarted = "started";
constexpr const char* kResting = "resting";
constexpr const char* kSample = "sample";  // Its times and values as bytes, and then their keys.
constexpr const char* kUntil = "until";
constexpr const char* kNotice = "notice";
constexpr const char* kLost = "lost";

constexpr std::size_t kNumberBytes = 8;

void put_number(std::string& out, auto number) {
  static_assert(sizeof number == kNumberBytes);
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class Number>
Number number_at(const std::string& bytes, std::size_t index) {
  Number number{};
  std::memcpy(&number, bytes.data() + index * kNumberBytes, sizeof number);
  return number;
}

void relay_sample(const Message& message, SampleSink& sink) {
  const std::string& numbers = message[1];
  if (numbers.size() != message.size() * kNumberBytes) {
    return;
  }
  std::vector<MetricValue> values;
  for (std::size_t field = 2; field < message.size(); ++field) {
    values.push_back({message[field], number_at<double>(numbers, field)});
  }
  const Sample sample{0, number_at<Time>(numbers, 0), number_at<Time>(numbers, 1), values};
  sink.samples({&sample, 1}, sample.end);
}

}  // namespace

void MessageSink::started(bool is_sampling) { send({kStarted, is_sampling ? "1" : "0"}); }

void MessageSink::resting(bool is_resting) { send({kResting, is_resting ? "1" : "0"}); }

void MessageSink::samples(std::span<const Sample> samples, Time until) {
  for (const Sample& sample : samples) {
    Message message{kSample, {}};
    put_number(message[1], sample.start);
    put_number(message[1], sample.end);
    for (const MetricValue& metric : sample.metrics) {
      put_number(message[1], metric.value);
      message.emplace_back(metric.key);
    }
    send(message);
  }
  send({kUntil, std::to_string(until)});
}

void MessageSink::notice(const Notice& notice) {
  send({kNotice, std::string(notice.code), std::string(notice.message), std::string(notice.fix)});
}

void MessageSink::lost(std::optional<std::uint64_t> count) {
  if (count != 0U) {
    send({kLost, count ? std::to_string(*count) : ""});
  }
}

void relay(const Message& message, SampleSink& sink) {
  if (message.size() < 2) {
    return;
  }
  const std::string& kind = message.front();
  if (kind == kSample) {
    relay_sample(message, sink);
  } else if (kind == kUntil) {
    sink.samples({}, parse_whole<Time>(message[1]).value_or(0));
  } else if (kind == kStarted) {
    sink.started(message[1] == "1");
  } else if (kind == kResting) {
    sink.resting(message[1] == "1");
  } else if (kind == kLost) {
    sink.lost(parse_whole<std::uint64_t>(message[1]));
  } else if (kind == kNotice && message.size() == 4) {
    sink.notice({source::kCounters, message[1], message[2], message[3]});
  }
}

}  // namespace utilyze::capture::sampler_message

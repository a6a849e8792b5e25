#include "capture/sampled/sampler_messages.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/numbers.h"
#include "trace/vocabulary.h"

namespace utilyze::capture::sampler_message {
namespace {

constexpr const char* kStarted = "started";
constexpr const char* kResting = "resting";
/// The time until which all have come, a table of numbers as bytes, and the keys of its columns. A
/// row is a sample's start, end and values, with NaN for one that it lacks.
constexpr const char* kSamples = "samples";
constexpr std::size_t kFirstKey = 3;
constexpr std::size_t kTimesInARow = 2;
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

void relay_samples(const Message& message, SampleSink& sink) {
  const std::span<const std::string> keys = std::span(message).subspan(kFirstKey);
  const std::string& table = message[2];
  const std::size_t columns = kTimesInARow + keys.size();
  std::vector<std::vector<MetricValue>> values(table.size() / kNumberBytes / columns);
  std::vector<Sample> samples;
  for (std::size_t row = 0; row < values.size(); ++row) {
    const std::size_t first = row * columns;
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (const auto value = number_at<double>(table, first + kTimesInARow + key);
          !std::isnan(value)) {
        values[row].push_back({keys[key], value});
      }
    }
    samples.push_back(
        {0, number_at<Time>(table, first), number_at<Time>(table, first + 1), values[row]});
  }
  sink.samples(samples, parse_whole<Time>(message[1]).value_or(0));
}

}  // namespace

void MessageSink::started(bool is_sampling) { send({kStarted, is_sampling ? "1" : "0"}); }

void MessageSink::resting(bool is_resting) { send({kResting, is_resting ? "1" : "0"}); }

// One message a decode: each message wakes the host, and takes a kilobyte of the socket's room.
void MessageSink::samples(std::span<const Sample> samples, Time until) {
  std::vector<std::string_view> keys;
  for (const Sample& sample : samples) {
    for (const MetricValue& metric : sample.metrics) {
      if (std::ranges::find(keys, metric.key) == keys.end()) {
        keys.push_back(metric.key);
      }
    }
  }
  Message message{kSamples, std::to_string(until), {}};
  for (const Sample& sample : samples) {
    put_number(message[2], sample.start);
    put_number(message[2], sample.end);
    for (const std::string_view key : keys) {
      const auto found = std::ranges::find(sample.metrics, key, &MetricValue::key);
      put_number(message[2], found == sample.metrics.end()
                                 ? std::numeric_limits<double>::quiet_NaN()
                                 : found->value);
    }
  }
  message.insert(message.end(), keys.begin(), keys.end());
  send(message);
}

void MessageSink::notice(const Notice& notice) {
  send({kNotice, std::string(notice.code), std::string(notice.message), std::string(notice.fix)});
}

void MessageSink::lost(std::optional<std::uint64_t> count) {
  if (count != 0U) {
    send({kLost, count ? std::to_string(*count) : ""});
  }
}

bool describes_run(const Message& message) {
  return message.front() == kStarted || message.front() == kNotice;
}

void relay(const Message& message, SampleSink& sink) {
  if (message.size() < 2) {
    return;
  }
  const std::string& kind = message.front();
  if (kind == kSamples && message.size() >= kFirstKey) {
    relay_samples(message, sink);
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

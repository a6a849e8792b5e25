#include "capture/sampler/sampler_server.h"

#include <poll.h>

#include <algorithm>
#include <cstdlib>

namespace utilyze::capture {
namespace {

constexpr int kBusyPollMs = 10;
constexpr int kIdlePollMs = 1000;
/// A host that is stopped, as in a debugger, must not hold up the others.
constexpr std::chrono::milliseconds kMaxSend{500};
constexpr std::size_t kMaxRemembered = 64;

}  // namespace

SamplerServer::SamplerServer(const nvidia::Api& api, DeviceId device, SamplerSettings settings)
    : clock_(api), sampler_(api, clock_, std::move(settings), *this, device) {
  clock_.start();
}

bool SamplerServer::wants(Time /*start*/, Time /*end*/) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(hosts_,
                             [](const Host& host) { return host.is_sampled && host.wants_values; });
}

void SamplerServer::tell(Host& host, const Message& message) {
  host.is_gone = host.is_gone || !host.channel.send(message, kMaxSend).ok();
}

void SamplerServer::send(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (remembers_ && for_latecomers_.size() < kMaxRemembered) {
    for_latecomers_.push_back(message);
  }
  for (Host& host : hosts_) {
    if (host.is_sampled) {
      tell(host, message);
    }
  }
}

void SamplerServer::started(bool is_sampling) {
  const std::scoped_lock lock(mutex_);
  remembers_ = true;
  MessageSink::started(is_sampling);
  remembers_ = false;
}

void SamplerServer::notice(const Notice& notice) {
  const std::scoped_lock lock(mutex_);
  remembers_ = true;
  MessageSink::notice(notice);
  remembers_ = false;
}

void SamplerServer::samples(std::span<const Sample> samples, Time until) {
  MessageSink::samples(samples, until);
  sampled_until_ = until;
}

void SamplerServer::await_event(const Listener& listener) {
  std::vector<pollfd> watched{{listener.descriptor(), POLLIN, 0}};
  for (const Host& host : hosts_) {
    watched.push_back({host.channel.descriptor(), POLLIN, 0});
  }
  poll(watched.data(), watched.size(), is_running_ ? kBusyPollMs : kIdlePollMs);
}

void SamplerServer::hear(Host& host) {
  Result<Message> message = host.channel.receive({});
  for (; message.ok() && !message->empty(); message = host.channel.receive({})) {
    const std::string& word = message->front();
    if (word == sampler_message::kStart) {
      host.is_sampled = host.wants_values = true;
      for (const Message& earlier : for_latecomers_) {
        tell(host, earlier);
      }
    } else if (word == sampler_message::kStop && host.is_sampled) {
      host.stops_at = clock_.now();
    } else if (word == sampler_message::kWanted || word == sampler_message::kUnwanted) {
      host.wants_values = word == sampler_message::kWanted;
    }
  }
  host.is_gone = host.is_gone || !message.ok();
}

void SamplerServer::follow_hosts() {
  std::unique_lock lock(mutex_);
  std::erase_if(hosts_, [](const Host& host) { return host.is_gone; });
  const bool is_asked_for = std::ranges::any_of(
      hosts_, [](const Host& host) { return host.is_sampled && !host.stops_at; });
  if (is_running_ && (!is_asked_for || has_ended_)) {
    lock.unlock();
    if (!worker_.stop()) {
      std::_Exit(1);  // Only this process's end can still free the counters.
    }
    lock.lock();
    is_running_ = false;
    for_latecomers_.clear();
  } else if (!is_running_ && is_asked_for) {
    has_ended_ = false;
    worker_ = {};
    is_running_ = worker_
                      .start("utilyze-sample",
                             [this](const Signal& stop) {
                               sampler_.run(stop);
                               has_ended_ = true;
                             })
                      .ok();
  }
  for (Host& host : hosts_) {
    if (host.is_sampled && (!is_running_ || (host.stops_at && sampled_until_ >= *host.stops_at))) {
      tell(host, {is_running_ ? sampler_message::kHeld : sampler_message::kReleased});
      host.is_sampled = false;
      host.stops_at.reset();
    }
  }
}

void SamplerServer::serve(const Listener& listener) {
  do {
    await_event(listener);
    {
      const std::scoped_lock lock(mutex_);
      for (auto channel = listener.accept({}); channel.ok() && channel->has_value();
           channel = listener.accept({})) {
        tell(hosts_.emplace_back(Host{std::move(channel->value())}), {sampler_message::kReady});
      }
      std::ranges::for_each(hosts_, [this](Host& host) { hear(host); });
    }
    follow_hosts();
  } while (!hosts_.empty());
}

}  // namespace utilyze::capture

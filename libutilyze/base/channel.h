// Messages between processes of one machine. Names are Linux's abstract ones, so nothing is left on
// disk. Anyone can try such a name, so both ends check who the other is.
#pragma once

#include <sys/types.h>
#include <utilyze/status.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/worker.h"

namespace utilyze {

/// The first field says what the message is.
using Message = std::vector<std::string>;

/// A socket that a forked child does not keep, so that the other end sees this process end.
class PrivateSocket {
 public:
  explicit PrivateSocket(int descriptor);
  PrivateSocket(PrivateSocket&& other) noexcept : identity_(std::exchange(other.identity_, 0)) {}
  PrivateSocket& operator=(PrivateSocket&& other) noexcept {
    std::swap(identity_, other.identity_);
    return *this;
  }
  PrivateSocket(const PrivateSocket&) = delete;
  PrivateSocket& operator=(const PrivateSocket&) = delete;
  ~PrivateSocket();

  /// -1 once the host has closed it, as one that makes itself a daemon does.
  [[nodiscard]] int descriptor() const;

 private:
  std::uint64_t identity_ = 0;
};

/// One thread may send while another receives.
class Channel {
 public:
  /// Fails unless the listener is this user's. With `as_root`, root may reach anyone's.
  static Result<Channel> connect(const std::string& name, bool as_root = false);

  /// After a failure, part of the message may have been sent, and the channel is of no more use.
  Status send(const Message& message, Clock::duration limit = kStepTimeout) const;

  /// The message is empty if none came within `limit`. An error means that the peer has gone.
  Result<Message> receive(Clock::duration limit);

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  [[nodiscard]] pid_t peer() const { return peer_; }

 private:
  friend class Listener;

  explicit Channel(PrivateSocket socket);

  PrivateSocket socket_;
  pid_t peer_ = 0;
  std::optional<uid_t> peer_user_;
  std::string unread_;
};

class Listener {
 public:
  /// Fails with EADDRINUSE if another has the name.
  static Result<Listener> open(const std::string& name);
  explicit Listener(int descriptor) : socket_(descriptor) {}

  /// Waits at most `limit` for this user or root. Anyone else is turned away, which is no error.
  [[nodiscard]] Result<std::optional<Channel>> accept(Clock::duration limit) const;

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }

 private:
  PrivateSocket socket_;
};

/// Takes the first message off `bytes`. It is empty until all of it is there.
Result<Message> take_message(std::string& bytes);

}  // namespace utilyze

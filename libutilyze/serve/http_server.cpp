#include "serve/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fmt/format.h>
#include <netdb.h>

#include <array>

#include "base/file.h"
#include "base/open_files.h"

namespace utilyze::live {
namespace {

constexpr int kMaxSilenceS = 30;
constexpr std::size_t kMaxHeader = 16U << 10U;
constexpr timeval kAcceptPause{0, 100'000};

void answer(evhttp_request* request, void* handler) {
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  const Response response =
      (*static_cast<HttpServer::Handler*>(handler))(path != nullptr ? path : "");
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                    response.content_type);
  if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(),
                 response.body.size());
  }
  evhttp_send_reply(request, response.status, nullptr, nullptr);
}

/// Without the limit, libevent goes on reading from a client that does not take its answer.
bufferevent* new_connection(event_base* events, void* /*unused*/) {
  bufferevent* connection = bufferevent_socket_new(events, -1, 0);
  if (connection != nullptr) {
    bufferevent_setwatermark(connection, EV_READ, 0, 2 * kMaxHeader);
  }
  return connection;
}

/// With no descriptor left, libevent would try to accept again at once, for ever.
void pause_accepting(evconnlistener* listener, void* /*unused*/) {
  evconnlistener_disable(listener);
  event_base_once(
      evconnlistener_get_base(listener), -1, EV_TIMEOUT,
      [](evutil_socket_t, short, void* paused) {
        evconnlistener_enable(static_cast<evconnlistener*>(paused));
      },
      listener, &kAcceptPause);
}

std::string host_and_port(std::string_view host, std::string_view port) {
  const bool is_ipv6 = host.find(':') != std::string_view::npos;
  return is_ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace

HttpServer::HttpServer(Handler handler)
    : handler_(std::move(handler)),
      events_(event_base_new(), event_base_free),
      http_(events_ ? evhttp_new(events_.get()) : nullptr, evhttp_free) {}

Result<std::string> HttpServer::listen(const std::string& address, std::uint16_t port) {
  if (!http_) {
    return errno_status("cannot start the server");
  }
  // Idle clients must not use up the descriptors before their time runs out.
  raise_limit_on_open_files();
  evhttp_set_allowed_methods(http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_max_headers_size(http_.get(), kMaxHeader);
  evhttp_set_max_body_size(http_.get(), 0);
  evhttp_set_timeout(http_.get(), kMaxSilenceS);
  evhttp_set_bevcb(http_.get(), new_connection, nullptr);
  evhttp_set_gencb(http_.get(), answer, &handler_);

  const std::string failure = "cannot listen on " + host_and_port(address, std::to_string(port));
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return Status::error(fmt::format("{}: {}", failure, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  evconnlistener* listener =
      evconnlistener_new_bind(events_.get(), nullptr, nullptr,
                              LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                              SOMAXCONN, found->ai_addr, static_cast<int>(found->ai_addrlen));
  if (listener == nullptr || evhttp_bind_listener(http_.get(), listener) == nullptr) {
    return errno_status(failure);
  }
  evconnlistener_set_error_cb(listener, pause_accepting);

  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> service{};
  getsockname(evconnlistener_get_fd(listener), found->ai_addr, &found->ai_addrlen);
  getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), service.data(),
              service.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return host_and_port(host.data(), service.data());
}

void HttpServer::run_until_readable(int descriptor) {
  event_base_once(
      events_.get(), descriptor, EV_READ,
      [](evutil_socket_t, short, void* events) {
        event_base_loopbreak(static_cast<event_base*>(events));
      },
      events_.get(), nullptr);
  event_base_dispatch(events_.get());
}

}  // namespace utilyze::live

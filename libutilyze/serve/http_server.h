// Answers GET and HEAD with libevent, within limits on what a client can take.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct event_base;
struct evhttp;

namespace utilyze::live {

struct Response {
  int status = 0;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  using Handler = std::function<Response(std::string_view path)>;

  explicit HttpServer(Handler handler);

  /// Returns the address as it stands in a URL, with the port that the system chose if `port` is 0.
  Result<std::string> listen(const std::string& address, std::uint16_t port);

  void run_until_readable(int descriptor);

 private:
  Handler handler_;
  std::unique_ptr<event_base, void (*)(event_base*)> events_;
  std::unique_ptr<evhttp, void (*)(evhttp*)> http_;
};

}  // namespace utilyze::live

#include "settings/process_info.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "settings/launchers.h"

namespace utilyze {

ProcessInfo describe_process(const Environment& environment) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  ProcessInfo info{.pid = static_cast<std::uint32_t>(getpid()),
                   .host = host.data(),
                   .program = program_invocation_short_name};
  describe_launch(environment, info);
  return info;
}

}  // namespace utilyze

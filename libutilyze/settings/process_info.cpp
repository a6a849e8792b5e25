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

bool is_torchrun() {
  const std::vector<std::string> words = command_of("self");
  return words.size() > 2 && (words[1].ends_with("/torchrun") || words[1] == "torchrun" ||
                              (words[1] == "-m" && (words[2] == "torch.distributed.run" ||
                                                    words[2] == "torch.distributed.launch")));
}

}  // namespace utilyze

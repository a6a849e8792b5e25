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
                   .job = job_in(environment),
                   .program = program_invocation_short_name,
                   .run_id = run_id_in(environment)};
  if (const std::optional<Rank> rank = rank_in(environment)) {
    info.rank = rank->number;
    info.world_size = rank->world_size;
  }
  return info;
}

}  // namespace utilyze

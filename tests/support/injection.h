// Loads the real libutilyze.so, the way CUDA does, into a child process that has the fake GPU.
#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "fakes/fake_gpu.h"
#include "support/recorded.h"
#include "support/scratch.h"

namespace utilyze::test {

using Variables = std::map<std::string, std::string>;
using Counts = std::map<std::string, int>;
using Losses = std::map<std::string, std::int64_t>;

class InjectionTest : public ScratchTest {
 protected:
  /// In the child: sets the variables, loads `cupti` as an application would (none if it is null),
  /// and calls InitializeInjection.
  static void inject(const Variables& variables = {}, const char* cupti = FAKE_CUPTI);

  /// An exported function of the library, in the child.
  static void* entry_point(const char* name);

  /// Injects, creates a context on GPU 0, runs `application`, waits for the GPU and exits.
  /// `prepare` comes before all that. The child must exit with status 0.
  static Outcome record(const Variables& variables,
                        const std::function<void(CUcontext)>& application,
                        const std::function<void(fake::Machine&)>& prepare = {});

  /// In the child: polls until `condition` holds.
  static void wait_until(const std::function<bool()>& condition);

  /// For wait_until().
  static bool watches_launches();
  /// In the child: launches for as long as a program without stacks is watched, and waits until the
  /// launch callback is off.
  static void launch_until_unwatched(CUcontext context, const char* kernel = "_Z4workv");
};

}  // namespace utilyze::test

// Rebuilds the stacks of launches and waits, and what the host did between them, in a trace that
// was recorded with_stack.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "import/common/chrome_json.h"

namespace utilyze::import::pytorch {

/// PyTorch gives a function's first line, and not the line that was running. Its events come in any
/// order, so they are held until the end: about 40 bytes each.
class PythonCalls {
 public:
  /// Its times are on the tool's clock.
  struct Sample {
    HostSample record;
    std::int64_t start = 0;
    std::int64_t end = 0;
  };

  /// For an event of the category python_function.
  void add_call(const chrome::Fields& event, std::uint64_t thread);
  /// For an operator on the host, which may make a node of autograd or run one backward.
  void add_operator(const chrome::Fields& event, std::uint64_t thread);
  void add_launch(std::int64_t time, std::uint64_t thread, std::uint64_t correlation);
  void add_wait(const chrome::Fields& event, std::uint64_t thread) {
    add(event, thread, Role::kWait, "", 0);
  }

  /// Delivers the frames, after which the stacks are known.
  std::vector<Sample> deliver(Visitor& out, bool with_samples);
  [[nodiscard]] Stack stack_of_launch(std::uint64_t correlation) const;

 private:
  enum class Role : std::uint8_t { kCall, kBackward, kForward, kLaunch, kWait, kSample };

  struct Event {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::uint64_t thread = 0;
    std::uint64_t number =
        0;  // A launch's correlation, a node's sequence number or a sample's length.
    std::uint32_t name = 0;
    Role role = Role::kCall;
  };

  struct Open {
    std::int64_t end = 0;
    std::uint32_t name = 0;
    Stack stack{};  // Empty until it is needed.
    Stack forward{};
    bool is_backward = false;
  };

  void add(const chrome::Fields& event, std::uint64_t thread, Role role, std::string_view name,
           std::uint64_t number);
  void sort_events();
  void sample_silences();
  Stack stack_of(std::vector<Open>& open, Visitor& out);
  Stack backward_call(std::int64_t now, Visitor& out);

  std::vector<Event> events_;
  bool has_calls_ = false;
  std::map<std::string, std::uint32_t, std::less<>> name_numbers_;
  std::vector<std::string_view> names_;
  std::map<std::uint64_t, std::vector<Open>> open_;  // By thread, the outermost first.
  std::map<std::pair<Stack, std::uint32_t>, std::uint32_t> frames_;  // By parent and name.
  std::unordered_map<std::uint64_t, Stack> launch_stacks_;           // By correlation.
};

}  // namespace utilyze::import::pytorch

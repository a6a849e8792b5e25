// Rebuilds the stacks of launches and waits, and what the host did between them. They have
// operators, and in a trace that was recorded with_stack also Python's calls and the layers.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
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
  /// A launch without work, such as a memset of no bytes, begins no call of an operator.
  void add_work(std::uint64_t correlation) { launch_stacks_.try_emplace(correlation); }
  void add_wait(const chrome::Fields& event, std::uint64_t thread) {
    add(event, thread, Role::kWait, "", 0);
  }

  /// Delivers the frames, after which the stacks are known.
  std::vector<Sample> deliver(Visitor& out, bool with_samples);
  [[nodiscard]] Stack stack_of_launch(std::uint64_t correlation) const;

 private:
  enum class Role : std::uint8_t {
    kCall,
    kLayer,
    kBackward,
    kOperator,
    kForward,
    kLaunch,
    kWait,
    kSample
  };

  struct Event {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::uint64_t thread = 0;
    std::uint64_t number =
        0;  // A launch's correlation, a node's sequence number or a sample's length.
    std::uint32_t name = 0;
    Role role = Role::kCall;
  };

  /// A layer's class, within the layers around it.
  using LayerKey = std::pair<std::uint32_t, std::uint32_t>;
  struct Instances {
    std::uint32_t number = 0;
    std::set<std::uint64_t> seen{};
  };

  struct Open {
    std::int64_t end = 0;
    std::uint32_t name = 0;
    Stack stack{};  // Empty until it is needed.
    Stack forward{};
    Role role = Role::kCall;
    const Instances* layer = nullptr;
    bool has_launched = false;  // Of an operator.
  };

  void add(const chrome::Fields& event, std::uint64_t thread, Role role, std::string_view name,
           std::uint64_t number);
  void sort_events();
  void sample_silences();
  std::uint32_t frame_of(Stack parent, std::uint32_t name, Role role, bool begins_call);
  Stack stack_of(std::vector<Open>& open);
  Stack launch_stack_of(std::vector<Open>& open, std::vector<Open>& operators);
  Stack backward_call(std::int64_t now);
  void replay(const Event& event, std::vector<Sample>& samples);

  std::vector<Event> events_;
  bool has_calls_ = false;
  std::map<std::string, std::uint32_t, std::less<>> name_numbers_;
  std::vector<std::string_view> names_;
  std::map<std::uint64_t, std::vector<Open>> open_;       // By thread, the outermost first.
  std::map<std::uint64_t, std::vector<Open>> operators_;  // The same.
  // By the rank, which is the upper half of a thread, and the sequence number. Operators that make
  // no node have the next node's number, so the last one with a number made that node.
  std::map<std::pair<std::uint64_t, std::uint64_t>, Stack> forward_;
  std::vector<Frame> frames_;  // From number 1 on.
  // By the parent, the name, and whether it begins a call.
  std::map<std::tuple<Stack, std::uint32_t, bool>, std::uint32_t> frame_numbers_;
  std::map<LayerKey, Instances> layers_;
  std::map<std::uint32_t, const Instances*> layers_of_frames_;
  std::unordered_map<std::uint64_t, Stack> launch_stacks_;  // By correlation.
};

}  // namespace utilyze::import::pytorch

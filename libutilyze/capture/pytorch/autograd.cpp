#include "capture/pytorch/autograd.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <mutex>

#include "capture/pytorch/symbols.h"
#include "inspect/safe_memory.h"
#include "nvidia/library_search.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kRememberedNodes = 1U << 17U;
/// Views make nodes without launching anything. So many of them go to the next launch's line.
constexpr std::uint64_t kMaxNodesWithoutLaunch = 256;

/// get_current_node has one name whatever it returns, so a parameter of this function tells how
/// nodes are held: by std::shared_ptr up to PyTorch 2.12, and then by c10::intrusive_ptr.
constexpr const char* kTakesSharedNodes =
    "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEES2_INS0_"
    "4NodeEEONS0_11InputBufferE";
constexpr const char* kTakesCountedNodes =
    "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEEN3c1013"
    "intrusive_ptrINS0_4NodeENS7_6detail34intrusive_target_default_null_typeIS9_EEEEONS0_"
    "11InputBufferE";
constexpr const char* kCurrentNode = "_ZN5torch8autograd16get_current_nodeEv";

constexpr std::uint64_t kMaxPlausible = std::uint64_t{1} << 30U;

/// The members of torch::autograd::Node that follow its base class.
struct NodeFields {
  /// A member that is added or removed moves those after it, which then make no sense.
  [[nodiscard]] bool are_plausible() const {
    return depth < kMaxPlausible && has_parent <= 1 && thread_number != 0 &&
           thread_number < kMaxPlausible && edges <= edges_end && edges_end <= edges_limit &&
           (edges == 0) == (edges_limit == 0);
  }

  std::uint64_t number;
  std::uint64_t depth;
  std::uint8_t has_parent;
  std::uint64_t thread_number;
  std::array<std::byte, sizeof(std::mutex)> mutex;
  std::uintptr_t edges;  // These three are a vector.
  std::uintptr_t edges_end;
  std::uintptr_t edges_limit;
};

/// A node that derives from std::enable_shared_from_this.
struct SharedNode {
  [[nodiscard]] bool is_held_at(std::uintptr_t address) const { return self == address; }

  std::uintptr_t virtual_table;
  std::uintptr_t self;
  std::uintptr_t control_block;
  NodeFields fields;
};

/// A node that derives from c10::intrusive_ptr_target.
struct CountedNode {
  /// The engine holds one reference, and we hold another.
  [[nodiscard]] bool is_held_at(std::uintptr_t /*address*/) const {
    const std::uint32_t weak = weak_references & 0x7fffffffU;  // The top bit is a flag.
    return references >= 2 && references < kMaxPlausible && weak >= 1 && weak < kMaxPlausible;
  }

  std::uintptr_t virtual_table;
  std::uint32_t references;  // These two are one atomic word.
  std::uint32_t weak_references;
  NodeFields fields;
};

/// Consecutive nodes of a thread take consecutive places.
std::size_t place_of(std::uint64_t thread, std::uint64_t number) {
  return (mixed(0, thread) + number) % kRememberedNodes;
}

std::uint64_t check_word(std::uint64_t thread, std::uint64_t number) {
  return mixed(mixed(0, thread), number) >> 32U;
}

template <class Layout>
bool has_known_layout(std::uintptr_t node) {
  inspect::SafeMemory memory;
  const auto layout = memory.load<Layout>(node);
  const auto type = memory.load<std::uintptr_t>(layout.virtual_table - sizeof(void*));
  const auto name = memory.load<std::uintptr_t>(type + sizeof(void*));
  return memory.load<char>(name) != 0 && layout.is_held_at(node) && layout.fields.are_plausible();
}

}  // namespace

void Autograd::find_library() {
  void* library = is_absent() ? nvidia::open_loaded_library(kLibraryName) : nullptr;
  if (library == nullptr) {
    return;
  }
  const bool finds_nodes = dlsym(library, kTakesSharedNodes) != nullptr
                               ? find_function(library, kCurrentNode, shared_node_)
                               : dlsym(library, kTakesCountedNodes) != nullptr &&
                                     find_function(library, kCurrentNode, counted_node_);
  const bool is_known =
      finds_nodes && find_function(library, "_ZN2at15sequence_number4peekEv", next_number_) &&
      find_function(library, "_ZN2at14RecordFunction15currentThreadIdEv", thread_number_);
  forward_ = std::vector<std::atomic<std::uint64_t>>(is_known ? kRememberedNodes : 0);
  state_ = is_known ? State::kReady : State::kRefused;
}

void Autograd::note_forward(StackId stack, std::uint64_t& noted) {
  const std::uint64_t next = state_ == State::kReady ? next_number_() : 0;
  if (next <= noted) {
    return;
  }
  const std::uint64_t thread = thread_number_();
  for (noted = std::max(noted, next - std::min(next, kMaxNodesWithoutLaunch)); noted < next;
       ++noted) {
    forward_[place_of(thread, noted)].store(check_word(thread, noted) << 32U | stack,
                                            std::memory_order_relaxed);
  }
}

template <class Layout>
std::optional<Autograd::Node> Autograd::read_node(const void* node) {
  if (node == nullptr) {
    return std::nullopt;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(node);
  const bool is_readable = layout_checked_ || has_known_layout<Layout>(address);
  const auto fields =
      is_readable ? inspect::DirectMemory::load<NodeFields>(address + offsetof(Layout, fields))
                  : NodeFields{};
  if (!fields.are_plausible()) {
    state_ = State::kRefused;
    return std::nullopt;
  }
  layout_checked_.store(true, std::memory_order_relaxed);
  const std::uint64_t entry =
      forward_[place_of(fields.thread_number, fields.number)].load(std::memory_order_relaxed);
  const bool is_its_own = entry >> 32U == check_word(fields.thread_number, fields.number);
  // A class's type information lies just before its virtual functions.
  const auto virtual_table = inspect::DirectMemory::load<std::uintptr_t>(address);
  return Node{is_its_own ? static_cast<StackId>(entry) : 0,
              inspect::DirectMemory::load<const std::type_info*>(virtual_table - sizeof(void*))};
}

std::optional<Autograd::Node> Autograd::current_node() {
  if (state_ != State::kReady) {
    return std::nullopt;
  }
  if (shared_node_ != nullptr) {
    return read_node<SharedNode>(shared_node_().get());
  }
  // The engine holds a running node, and so does its Python object if it has one. So our reference
  // is neither the last, nor the second, at which PyTorch would take the GIL. In a layout that is
  // not known it is never given up, as the count could be anywhere.
  const CountedPointer pointer = counted_node_();
  const std::optional<Node> node = read_node<CountedNode>(pointer.get());
  if (node) {
    std::atomic_ref(pointer.get()[offsetof(CountedNode, references) / sizeof(std::uint64_t)])
        .fetch_sub(1, std::memory_order_acq_rel);
  }
  return node;
}

std::string Autograd::operator_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free);
  const std::string_view name = demangled ? demangled.get() : type.name();
  const std::size_t scope = name.rfind("::", name.find('<'));
  return std::string(scope == std::string_view::npos ? name : name.substr(scope + 2));
}

}  // namespace utilyze::capture

#include "capture/pytorch/operator_calls.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "base/hash.h"
#include "capture/pytorch/symbols.h"
#include "inspect/safe_memory.h"
#include "nvidia/library_search.h"

namespace utilyze::capture {
namespace {

using inspect::DirectMemory;
using InputKind = OperatorInput::Kind;

constexpr std::uint64_t kMaxCallsWithoutLaunch = 20'000;

/// Where an at::RecordFunction has the view of its inputs.
constexpr std::size_t kInputsOffset = 208;
constexpr std::size_t kMaxInputs = 1U << 16U;

/// A c10::IValue.
struct BoxedValue {
  std::uint64_t payload;
  std::uint32_t tag;
  std::uint32_t padding;
};

constexpr std::uint32_t kTensorTag = 1;
constexpr std::uint32_t kIntegerTag = 5;
constexpr std::uint32_t kMaxTag = 64;

// A tag for unsigned numbers has been put before these two, so each has two places. What had the
// other place before, or has it now, is a pointer to an object of another class.
constexpr bool may_be_flag(std::uint32_t tag) { return tag == 9 || tag == 10; }
constexpr bool may_be_list(std::uint32_t tag) { return tag == 13 || tag == 14; }

/// The members of c10::TensorImpl from its sizes on.
struct TensorFields {
  std::uint64_t rank;
  std::array<std::uint64_t, 5> sizes;  // Beyond that rank, the first points to them.
  std::array<std::uint64_t, 5> strides;
  std::uint64_t storage_offset;
  std::uint64_t elements;
  std::uint16_t type;
};

constexpr std::uint64_t kMaxRank = 12;
constexpr std::uint64_t kUnknownType = 255;

struct OpenCalls {
  std::size_t depth = 0;
  std::uint64_t count = 0;
  std::uint64_t without_launch = 0;
  std::array<OperatorCall, 16> calls{};
};

thread_local OpenCalls t_open;
OperatorCalls* g_operator_calls = nullptr;

void append_input(OperatorCall& call, InputKind kind, std::uint64_t type,
                  std::span<const std::uint64_t> numbers) {
  if (call.used + 1 + numbers.size() > call.words.size()) {
    call.used = call.words.size() + 1;
    return;
  }
  call.words.at(call.used++) =
      static_cast<std::uint64_t>(kind) << 16U | type << 8U | numbers.size();
  for (const std::uint64_t number : numbers) {
    call.words.at(call.used++) = number;
  }
}

void end_call(const void* record, void* /*context*/) noexcept {
  OpenCalls& open = t_open;
  for (std::size_t depth = open.depth; depth > 0; --depth) {
    if (open.calls.at(depth - 1).record == record) {
      open.depth = depth - 1;
      return;
    }
  }
}

bool has_plausible_inputs(const void* record, std::size_t count) {
  inspect::SafeMemory memory;
  const auto [first, size] = memory.load<std::array<std::uint64_t, 2>>(
      reinterpret_cast<std::uintptr_t>(record) + kInputsOffset);
  bool is_plausible = size >= count && size < kMaxInputs;
  for (std::size_t at = size - count; at < size && is_plausible; ++at) {
    const auto value = memory.load<BoxedValue>(first + at * sizeof(BoxedValue));
    is_plausible = value.tag < kMaxTag &&
                   (value.tag != kTensorTag || memory.load<std::uintptr_t>(value.payload) != 0);
  }
  return is_plausible && !memory.failed();
}

/// The first value of a c10::detail::ListImpl and the end of the last, or nothing for any other
/// object. Its vector follows two counts of references, which took a word each in older releases.
std::optional<std::array<std::uintptr_t, 2>> list_bounds(std::uintptr_t list) {
  constexpr std::string_view kListClass = "N3c106detail8ListImplE";
  constexpr std::uintptr_t kFirstPage = 4096;
  const auto word = DirectMemory::load<std::uintptr_t>;
  const std::uintptr_t type = word(word(list) - sizeof(void*));
  if (DirectMemory::load<const char*>(type + sizeof(void*)) != kListClass) {
    return std::nullopt;
  }
  for (const std::size_t offset : {2 * sizeof(void*), 3 * sizeof(void*)}) {
    const auto [first, end, room] =
        DirectMemory::load<std::array<std::uintptr_t, 3>>(list + offset);
    if ((first >= kFirstPage || room == 0) && first <= end && end <= room &&
        room - first < kMaxInputs && (end - first) % sizeof(BoxedValue) == 0) {
      return {{first, end}};
    }
  }
  return std::nullopt;
}

}  // namespace

/// An at::RecordFunctionCallback, and zeros for any members that a later release adds.
struct OperatorCalls::Callback {
  std::unique_ptr<int> (*start)(const void*) = nullptr;
  void (*end)(const void*, void*) = nullptr;
  double probability = 1;
  std::array<bool, 10> scopes{true, true};  // Operators, and autograd's nodes.
  bool needs_inputs = true;
  std::array<bool, 29> rest{};
};

OperatorInputs OperatorCall::inputs() const {
  OperatorInputs all;
  for (std::size_t at = 0; at < used && used <= words.size();) {
    const std::uint64_t head = words.at(at++);
    const auto numbers = std::span(words).subspan(at, head & 255U);
    const auto* type =
        std::ranges::find(kElementTypes, static_cast<int>(head >> 8U & 255U), &ElementType::number);
    all.push_back({static_cast<InputKind>(head >> 16U),
                   type == kElementTypes.end() ? nullptr : type,
                   {numbers.begin(), numbers.end()}});
    at += numbers.size();
  }
  return all;
}

std::uint64_t OperatorCall::inputs_hash() const {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : std::span(words).first(used <= words.size() ? used : 0)) {
    hash = mixed(hash, word);
  }
  return hash;
}

// The place of the sizes has moved between releases. The one undefined tensor still has their
// default values, so it shows where they are.
bool OperatorCalls::find_tensor_layout(void* library) {
  constexpr std::size_t kMaxOffset = 256;
  undefined_tensor_ =
      reinterpret_cast<std::uintptr_t>(dlsym(library, "_ZN3c1019UndefinedTensorImpl10_singletonE"));
  dense_tensor_type_ = reinterpret_cast<std::uintptr_t>(dlsym(library, "_ZTVN3c1010TensorImplE")) +
                       2 * sizeof(void*);
  inspect::SafeMemory memory;
  for (sizes_offset_ = 0; sizes_offset_ < kMaxOffset; sizes_offset_ += sizeof(void*)) {
    const auto fields = memory.load<TensorFields>(undefined_tensor_ + sizes_offset_);
    if (fields.rank == 1 && fields.sizes == decltype(fields.sizes){} &&
        fields.strides == decltype(fields.strides){1} && fields.storage_offset == 0 &&
        fields.elements == 0) {
      return true;
    }
  }
  return false;
}

void OperatorCalls::find_library(const char* name) {
  void* library = state_ == State::kAbsent ? nvidia::open_loaded_library(name) : nullptr;
  if (library == nullptr) {
    return;
  }
  g_operator_calls = this;
  const bool is_known =
      find_function(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
                    add_callback_) &&
      find_function(library, "_ZN2at16reenableCallbackEm", enable_callback_) &&
      find_function(library, "_ZN2at15disableCallbackEm", disable_callback_) &&
      find_function(library, "_ZNK2at14RecordFunction4nameEv", name_of_) &&
      find_function(library, "_ZNK2at14RecordFunction10num_inputsEv", input_count_of_) &&
      find_tensor_layout(library);
  state_ = is_known ? State::kReady : State::kRefused;
}

void OperatorCalls::watch(bool on) {
  const std::unique_lock lock(switch_mutex_, std::try_to_lock);
  if (!lock || (on && (is_watching_ || !is_ready()))) {
    return;
  }
  watches_ += on ? 1 : 0;
  is_watching_ = on;
  if (handle_ != 0) {
    (on ? enable_callback_ : disable_callback_)(handle_);
  } else if (on) {
    const auto start = [](const void* record) noexcept {
      g_operator_calls->begin(record);
      return std::unique_ptr<int>();
    };
    handle_ = add_callback_({start, end_call});
  }
}

// A sparse or a nested tensor is left out, so that no formula takes it for a dense one.
void OperatorCalls::read_tensor(std::uintptr_t tensor, OperatorCall& call) const {
  auto fields = DirectMemory::load<TensorFields>(tensor + sizes_offset_);
  if (tensor == undefined_tensor_ || fields.rank > kMaxRank ||
      DirectMemory::load<std::uintptr_t>(tensor) != dense_tensor_type_) {
    append_input(call, InputKind::kOther, kUnknownType, {});
    return;
  }
  std::array<std::uint64_t, kMaxRank> sizes{};
  for (std::size_t at = 0; at < fields.rank; ++at) {
    sizes.at(at) = fields.rank <= fields.sizes.size()
                       ? fields.sizes.at(at)
                       : DirectMemory::load<std::uint64_t>(fields.sizes[0] + at * sizeof(void*));
  }
  const std::span<const std::uint64_t> used = std::span(sizes).first(fields.rank);
  if (std::reduce(used.begin(), used.end(), std::uint64_t{1}, std::multiplies()) ==
      fields.elements) {
    append_input(call, InputKind::kTensor, std::min<std::uint64_t>(fields.type, kUnknownType),
                 used);
  } else {
    append_input(call, InputKind::kOther, kUnknownType, {});
  }
}

void OperatorCalls::read_values(std::uintptr_t value, OperatorCall& call) {
  std::array<std::uint64_t, 8> numbers{};
  std::uintptr_t end = value + sizeof(BoxedValue);
  if (const auto list = DirectMemory::load<BoxedValue>(value); may_be_list(list.tag)) {
    if (const auto bounds = list_bounds(list.payload)) {
      value = bounds->front();
      end = bounds->back();
    }
  }
  std::size_t count = 0;
  for (; value < end && count < numbers.size(); value += sizeof(BoxedValue)) {
    const auto [payload, tag, padding] = DirectMemory::load<BoxedValue>(value);
    if ((tag != kIntegerTag || payload > INT64_MAX) && (!may_be_flag(tag) || payload > 1)) {
      break;
    }
    numbers.at(count++) = payload;
  }
  append_input(call, value == end ? InputKind::kValues : InputKind::kOther, kUnknownType,
               std::span(numbers).first(value == end ? count : 0));
}

// TorchScript passes its whole stack, of which the operator's inputs are the last.
bool OperatorCalls::read_inputs(const void* record, OperatorCall& call) {
  const std::size_t count = input_count_of_(record);
  if (checks_left_ > 0 && count > 0) {
    if (!has_plausible_inputs(record, count)) {
      return false;
    }
    checks_left_ = std::max(checks_left_.load(), 1U) - 1;
  }
  const auto [first, size] = DirectMemory::load<std::array<std::uint64_t, 2>>(
      reinterpret_cast<std::uintptr_t>(record) + kInputsOffset);
  const bool keeps_values = count > 4 && needs_values(call.name());
  for (std::size_t at = size - count; at < size && size >= count; ++at) {
    const std::uintptr_t value = first + at * sizeof(BoxedValue);
    if (const auto boxed = DirectMemory::load<BoxedValue>(value); boxed.tag == kTensorTag) {
      read_tensor(boxed.payload, call);
    } else if (keeps_values) {
      read_values(value, call);
    } else {
      append_input(call, InputKind::kOther, kUnknownType, {});
    }
  }
  return true;
}

void OperatorCalls::begin(const void* record) {
  OpenCalls& open = t_open;
  ++open.count;
  if (!is_watching_ || ++open.without_launch > kMaxCallsWithoutLaunch) {
    open.without_launch = 0;
    watch(false);
    return;
  }
  const std::string_view name = name_of_(record);
  if (open.depth == open.calls.size() || !is_operator(name)) {
    return;
  }
  OperatorCall& call = open.calls.at(open.depth);
  call.record = record;
  call.watch = watches_;
  call.has_launched = false;
  call.length = name.copy(call.letters.data(), call.letters.size());
  call.used = 0;
  if (read_inputs(record, call)) {
    ++open.depth;
  } else {
    state_ = State::kRefused;
    abandon();
  }
}

OperatorCall* OperatorCalls::innermost() {
  if (!is_watching_) {
    return nullptr;
  }
  OpenCalls& open = t_open;
  open.without_launch = 0;
  OperatorCall* call = open.depth == 0 ? nullptr : &open.calls.at(open.depth - 1);
  return call != nullptr && call->watch == watches_ ? call : nullptr;
}

std::uint64_t OperatorCalls::take_count() { return std::exchange(t_open.count, 0); }

}  // namespace utilyze::capture

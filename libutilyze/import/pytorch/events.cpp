#include "import/pytorch/events.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <array>

#include "base/decimal.h"
#include "import/common/event_spool.h"
#include "trace/communication.h"
#include "trace/operators.h"

namespace utilyze::import::pytorch {
namespace {

using chrome::Fields;

template <class Enum>
struct Word {
  std::string_view text;
  Enum meaning;
};

// The names with capitals are those of 2021.
constexpr auto kCategories = std::to_array<Word<Category>>({
    {"kernel", Category::kKernel},
    {"Kernel", Category::kKernel},
    {"gpu_memcpy", Category::kCopy},
    {"Memcpy", Category::kCopy},
    {"gpu_memset", Category::kMemset},
    {"Memset", Category::kMemset},
    {"user_annotation", Category::kAnnotation},
    {"cpu_op", Category::kHost},
    {"Operator", Category::kHost},
    {"cuda_runtime", Category::kHost},
    {"Runtime", Category::kHost},
    {"cuda_driver", Category::kHost},
});

// A stands for an array, which is memory on the device.
constexpr auto kDirections = std::to_array<Word<CopyKind>>({
    {"HtoD", CopyKind::kHostToDevice},
    {"HtoA", CopyKind::kHostToDevice},
    {"DtoH", CopyKind::kDeviceToHost},
    {"AtoH", CopyKind::kDeviceToHost},
    {"DtoD", CopyKind::kDeviceToDevice},
    {"DtoA", CopyKind::kDeviceToDevice},
    {"AtoD", CopyKind::kDeviceToDevice},
    {"AtoA", CopyKind::kDeviceToDevice},
    {"HtoH", CopyKind::kHostToHost},
    {"PtoP", CopyKind::kPeerToPeer},
});

constexpr auto kMemories = std::to_array<Word<MemoryKind>>({
    {"Pageable", MemoryKind::kPageable},
    {"Pinned", MemoryKind::kPinned},
    {"Device", MemoryKind::kDevice},
    {"Device Static", MemoryKind::kDevice},
    {"Array", MemoryKind::kArray},
    {"Managed", MemoryKind::kManaged},
    {"Managed Static", MemoryKind::kManaged},
});

/// The first enumerator stands for any other word.
template <class Enum, std::size_t N>
Enum meaning_of(const std::array<Word<Enum>, N>& words, std::string_view text) {
  for (const Word<Enum>& word : words) {
    if (word.text == text) {
      return word.meaning;
    }
  }
  return Enum{};
}

constexpr auto kElementBytes = std::to_array<Word<std::uint64_t>>({
    {"Byte", 1},
    {"Char", 1},
    {"Bool", 1},
    {"Float8_e4m3fn", 1},
    {"Float8_e5m2", 1},
    {"Half", 2},
    {"BFloat16", 2},
    {"Short", 2},
    {"Float", 4},
    {"Int", 4},
    {"Double", 8},
    {"Long", 8},
});

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t found = text.find(before);
  text = found == std::string_view::npos ? "" : text.substr(found + before.size());
  return text.substr(0, text.find(after));
}

}  // namespace

// Before 1.12, PyTorch wrote its own annotations as operators: "ProfilerStep#6",
// "Optimizer.step#SGD.step".
Category category_of(const Fields& event) {
  const Category category = meaning_of(kCategories, event.text("cat"));
  return category == Category::kHost && event.text("name").find('#') != std::string_view::npos
             ? Category::kAnnotation
             : category;
}

Shape shape_of(const Fields& event) {
  return {.name = event.text("name"),
          .grid = dim3_of(event.number("args/grid/0"), event.number("args/grid/1"),
                          event.number("args/grid/2")),
          .block = dim3_of(event.number("args/block/0"), event.number("args/block/1"),
                           event.number("args/block/2")),
          .registers = narrow<std::uint32_t>(event.number("args/registers per thread")),
          .shared_bytes = narrow<std::uint32_t>(event.number("args/shared memory"))};
}

Copy copy_of(const Fields& event) {
  const std::string_view name = event.text("name");  // "Memcpy HtoD (Pageable -> Device)"
  return {.bytes = narrow<std::uint64_t>(event.number("args/bytes")),
          .kind = meaning_of(kDirections, between(name, " ", " ")),
          .from_memory = meaning_of(kMemories, between(name, "(", " ->")),
          .to_memory = meaning_of(kMemories, between(name, "-> ", ")")),
          .from_device = narrow<DeviceId>(event.number("args/fromDevice")),
          .to_device = narrow<DeviceId>(event.number("args/toDevice"))};
}

std::optional<Collective> collective_of(const Fields& event) {
  const std::string_view name = event.text("args/Collective name");
  if (name.empty()) {
    return std::nullopt;
  }
  Collective collective{{.group = event.text("args/Process Group Name"),
                         .group_size = narrow<std::uint32_t>(event.number("args/Group size")),
                         .operation = operation_in(name)}};
  const auto elements = narrow<std::uint64_t>(
      std::max(event.number("args/In msg nelems"), event.number("args/Out msg nelems")));
  if (const std::uint64_t each = meaning_of(kElementBytes, event.text("args/dtype"));
      elements > 0U && each > 0 && *elements < INT64_MAX / each) {
    collective.bytes = *elements * each;
  }
  return collective;
}

std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> times_of(const Fields& event) {
  const std::optional<std::int64_t> start = event.nanoseconds("ts");
  const std::optional<std::int64_t> length = event.nanoseconds("dur");
  std::int64_t end = 0;
  const bool known = start && length && !__builtin_add_overflow(*start, *length, &end);
  return {start, known ? std::optional(end) : std::nullopt};
}

std::uint64_t stream_of(const Fields& event) {
  std::optional<std::int64_t> stream = event.number("args/stream");
  if (const std::string_view row = event.text("tid"); !stream) {
    stream = parse_decimal(row.substr(row.rfind(' ') + 1));  // 7, or "stream 7" in 2021.
  }
  return narrow<std::uint64_t>(stream).value_or(0);
}

Device limits_of(const Fields& properties) {
  const auto limit = [&](std::string_view name) {
    const auto value = narrow<std::uint32_t>(properties.number(name));
    return value == 0U ? std::nullopt : value;
  };
  Device device{.sm_count = limit("numSms"),
                .registers_per_sm = limit("regsPerMultiprocessor"),
                .shared_bytes_per_sm = limit("sharedMemPerMultiprocessor"),
                .compute_major = limit("computeMajor"),
                .compute_minor = narrow<std::uint32_t>(properties.number("computeMinor"))};
  // The analysis knows only NVIDIA's warp size.
  constexpr std::uint32_t kWarpSize = 32;
  const auto threads = limit("maxThreadsPerMultiprocessor");
  if (threads && limit("warpSize").value_or(kWarpSize) == kWarpSize) {
    device.max_warps_per_sm = *threads / kWarpSize;
  }
  return device;
}

std::string inputs_of(const Fields& event) {
  const auto listed = [&](std::string_view path) -> std::vector<std::string> {
    return absl::StrSplit(std::string(event.text(path)), '|');
  };
  OperatorInputs inputs = inputs_of_sizes("[" + std::string(event.text("args/Input Dims")) + "]");
  if (inputs.empty()) {
    return {};
  }
  std::vector<std::string> types = listed("args/Input type");
  std::vector<std::string> values = listed("args/Concrete Inputs");
  types.resize(inputs.size());
  values.resize(needs_values(event.text("name")) ? inputs.size() : 0);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (const auto* type =
            std::ranges::find(kElementTypes, types[place], &ElementType::in_profiler);
        type != kElementTypes.end()) {
      inputs[place].kind = OperatorInput::Kind::kTensor;
      inputs[place].type = type;
    } else if (place < values.size() && !values[place].empty()) {
      if (auto numbers = numbers_in(absl::StrReplaceAll(
              values[place], {{"[", ""}, {"]", ""}, {"True", "1"}, {"False", "0"}}))) {
        inputs[place] = {OperatorInput::Kind::kValues, nullptr, std::move(*numbers)};
      }
    }
  }
  return text_of(inputs);
}

}  // namespace utilyze::import::pytorch

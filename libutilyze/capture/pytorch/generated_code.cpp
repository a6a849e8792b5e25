#include "capture/pytorch/generated_code.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/file.h"
#include "base/numbers.h"
#include "trace/operators.h"

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxGeneratedFiles = 256;
constexpr std::size_t kMaxGeneratedBytes = 1U << 26U;

/// Empty unless `before` is there.
std::string_view text_between(std::string_view text, std::string_view before,
                              std::string_view after) {
  const std::size_t found = text.find(before);
  text = found == std::string_view::npos ? "" : text.substr(found + before.size());
  return text.substr(0, text.find(after));
}

auto parts_of(std::string_view text, char separator) {
  return std::views::split(text, separator) | std::views::transform([](const auto& part) {
           const std::string_view words(part.begin(), part.end());
           return words.substr(std::min(words.find_first_not_of(' '), words.size()));
         });
}

/// From "aten.view, aten.add, aten.gelu". Views do no work, so they are named only if alone.
std::string fused_name(std::string_view operators) {
  constexpr auto kViews = std::to_array<std::string_view>(
      {"view", "_unsafe_view", "t", "transpose", "permute", "expand", "squeeze", "unsqueeze",
       "slice", "select", "split", "split_with_sizes", "unbind", "detach", "alias"});
  std::string name;
  std::string_view last;
  for (const std::string_view part : parts_of(operators, ',')) {
    last = part.substr(part.find('.') + 1);
    if (std::ranges::find(kViews, last) == kViews.end()) {
      name.append(name.empty() ? "" : "+").append(last);
    }
  }
  return std::string(kFusedPrefix).append(name.empty() ? last : name);
}

/// The tensors that a kernel reads and writes, from the lines of its "Graph fragment".
class Fragment {
 public:
  // "#   %add : Tensor "f32[8, 64][64, 1]cuda:0"[num_users=1] = ...", and "#   return %add,%mul".
  void read(std::string_view line) {
    if (line.starts_with("#   %")) {
      const std::string_view name = text_between(line, "#   ", " ");
      types_[name] = text_between(line, ": Tensor \"", "]");
      if (line.find("= PlaceHolder") != std::string_view::npos) {
        used_.push_back(name);
      }
    } else if (line.starts_with("#   return ")) {
      for (const std::string_view name : parts_of(text_between(line, "return ", "\n"), ',')) {
        if (std::ranges::find(used_, name) == used_.end()) {
          used_.push_back(name);
        }
      }
    }
  }

  /// Empty if a size is a symbol.
  std::string take_inputs() {
    std::string text;
    for (const std::string_view name : std::exchange(used_, {})) {
      std::string type(types_[name]);
      std::erase(type, ' ');
      type = type.starts_with("b8[") ? "bool" + type.substr(2) : type;
      text.append(text.empty() ? "" : " ").append(type.empty() ? "_" : type + "]");
    }
    types_.clear();
    return inputs_in(text).empty() ? "" : text;
  }

 private:
  std::map<std::string_view, std::string_view> types_;
  std::vector<std::string_view> used_;
};

/// Each line that launches a Triton kernel follows a comment that lists the kernel's operators.
std::map<std::uint32_t, Location> fused_operators_in(std::string_view source) {
  std::map<std::uint32_t, Location> by_line;
  std::map<std::string_view, std::string> inputs;  // By kernel.
  Fragment fragment;
  std::string_view operators;
  std::uint32_t number = 0;
  for (const std::string_view line : parts_of(source, '\n')) {
    ++number;
    if (line.starts_with('#')) {
      fragment.read(line);
      operators = line.find("Original ATen: ") == std::string_view::npos
                      ? operators
                      : text_between(line, "Original ATen: [", "]");
    } else if (line.find(" = async_compile.") != std::string_view::npos) {
      inputs[line.substr(0, line.find(' '))] = fragment.take_inputs();
    } else if (const auto kernel = inputs.find(line.substr(0, line.find(".run(")));
               kernel != inputs.end() && !kernel->first.starts_with("triton_")) {
      operators = {};  // The comment before a user's own kernel names what made its inputs.
    } else if (kernel != inputs.end() && !operators.empty()) {
      by_line[number] = {.kind = FrameKind::kOperator,
                         .function = fused_name(std::exchange(operators, {})),
                         .detail = kernel->second,
                         .count = 1};
    }
  }
  return by_line;
}

}  // namespace

// PyCodeCache.linemaps has two tuples for each file: lines, and the tracebacks that hold from them.
void GeneratedCode::read_calls(Origins& origins, const std::string& path,
                               inspect::PythonObjects objects, std::uintptr_t frame) {
  std::uintptr_t object = objects.value(objects.globals(frame), "torch");
  for (const char* name : {"_inductor", "codecache", "PyCodeCache", "linemaps"}) {
    object = objects.attribute(object, name);
  }
  std::vector<std::uintptr_t> columns = objects.items(objects.value(object, path));
  columns.resize(2);
  const std::vector<std::uintptr_t> lines = objects.items(columns[0]);
  const std::vector<std::uintptr_t> tracebacks = objects.items(columns[1]);
  for (std::size_t at = 0; at < std::min(lines.size(), tracebacks.size()); ++at) {
    auto& calls = origins.calls[objects.number(lines[at])] = {};
    const std::string traceback = objects.text(tracebacks[at]);
    for (const std::string_view call : parts_of(traceback, '\n')) {
      const auto line = parse_whole<std::uint32_t>(text_between(call, "\", line ", ","));
      if (line && call.starts_with("File \"")) {
        calls.push_back(
            frames_.location({.file = std::string(text_between(call, "\"", "\", line ")),
                              .line = *line,
                              .function = std::string(text_between(call, ", in ", "\n"))}));
      }
    }
  }
  if (objects.failed()) {
    origins.calls.clear();
  }
}

StackId GeneratedCode::push_origin(StackId stack, const Location& at,
                                   const inspect::PythonReader& reader, std::uintptr_t frame) {
  if (!is_inductors_file(at.file) || at.function == "<module>") {
    return stack;
  }
  const std::scoped_lock lock(mutex_);
  if (files_.size() == kMaxGeneratedFiles && !files_.contains(at.file)) {
    files_.clear();
  }
  const auto [file, is_new] = files_.try_emplace(at.file);
  Origins& origins = file->second;
  if (is_new) {
    if (const Result<File> source = File::open(at.file, O_RDONLY | O_NONBLOCK); source.ok()) {
      const auto size = static_cast<std::size_t>(lseek(source->descriptor(), 0, SEEK_END));
      origins.operators =
          fused_operators_in(source->read_at(0, std::min(size, kMaxGeneratedBytes)));
    }
  }
  // Another thread's frame may have ended before it was read, so there is a second try.
  if (origins.calls.empty()) {
    read_calls(origins, at.file, reader.objects(), frame);
    if (origins.calls.empty() && !is_new) {
      origins.calls[0] = {};
    }
  }
  std::vector<const FrameTable::Known*> frames;
  if (const auto next = origins.calls.upper_bound(at.line); next != origins.calls.begin()) {
    frames = std::prev(next)->second;
  }
  if (const auto fused = origins.operators.find(at.line); fused != origins.operators.end()) {
    frames.push_back(frames_.location(fused->second));
  }
  for (const FrameTable::Known* known : frames) {
    stack = stack == 0 || known == nullptr ? stack : frames_.push(stack, *known);
  }
  return stack;
}

}  // namespace utilyze::capture

#include "analysis/stacks/stack_table.h"

#include <fmt/format.h>

#include <utility>

#include "trace/vocabulary.h"

namespace utilyze::analysis {
namespace {

constexpr std::string_view kCommand = "<string>";

/// nvcc names a kernel's stub after its mangled name, which holds the length and the plain name.
bool names_kernel(std::string_view kernel, const std::string& linkage_name,
                  const std::string& function) {
  if (!linkage_name.empty()) {
    return kernel == linkage_name;
  }
  const std::string name = function.substr(0, function.find('<'));
  return !name.empty() && (kernel == name || kernel.find(std::to_string(name.size()) + name) !=
                                                 std::string_view::npos);
}

}  // namespace

std::uint32_t StackTable::describe(const Frame& frame) {
  const auto [entry, is_new] = description_numbers_.try_emplace(
      Description{frame.kind,
                  {std::string(frame.file), frame.line, std::string(frame.function)},
                  frame.address,
                  std::string(frame.build_id)},
      descriptions_.size());
  if (is_new) {
    descriptions_.push_back({&entry->first});
  }
  return entry->second;
}

std::vector<StackTable::Resolved> StackTable::resolve(const Description& frame) {
  const SourceLine& at = frame.at;
  if (frame.kind == FrameKind::kBackward) {
    return {{stacks_.places.number_of({"", 0, at.function.empty() ? "backward" : at.function})}};
  }
  const bool is_users =
      frame.kind == FrameKind::kLibrary ? owner_.is_claimed(at.file) : owner_.is_users(at.file);
  if (frame.kind != FrameKind::kNative || !at.function.empty()) {
    return {{stacks_.places.number_of(at), is_users}};
  }
  std::vector<Resolved> frames;
  for (Symbol& symbol : symbolizer_.look_up(at.file, frame.build_id, frame.address, is_users)) {
    const bool is_its_own =
        is_users && owner_.is_users(symbol.at.file) && !is_cuda_glue(symbol.at.function);
    frames.push_back(
        {stacks_.places.number_of(symbol.at), is_its_own, std::move(symbol.linkage_name)});
  }
  return frames;
}

StackId StackTable::child(StackId parent, std::uint32_t its_place, bool is_users,
                          bool is_backward) {
  const bool is_text = stacks_.places[its_place].file == kCommand;
  const Inherited outer = inherited_[parent];
  const bool in_command = parent == 0 ? is_text : outer.in_command;
  // A dataclass's methods are compiled from text too.
  const bool is_command =
      is_text && in_command && !stacks_.places[its_place].function.ends_with("__");
  const StackId stack = stacks_.child(parent, its_place, is_users || is_command);
  if (stack == inherited_.size()) {
    StackRole role = is_backward ? outer.role : outer.role.within(stacks_.places[its_place], stack);
    role.activity = is_backward ? Activity::kBackward : role.activity;
    inherited_.push_back({is_backward || outer.is_backward, in_command, role});
  }
  return stack;
}

StackId StackTable::push(StackId parent, std::uint32_t description, std::string_view kernel) {
  Described& described = descriptions_[description];
  const FrameKind kind = described.description->kind;
  if (described.frames.empty()) {
    described.frames = resolve(*described.description);
  }
  for (const Resolved& frame : described.frames) {
    const bool only_launches =
        kind == FrameKind::kNative && !kernel.empty() &&
        names_kernel(kernel, frame.linkage_name, stacks_.places[frame.place].function);
    parent =
        child(parent, frame.place, frame.is_users && !only_launches, kind == FrameKind::kBackward);
  }
  return parent;
}

StackId StackTable::push_operator(StackId parent, std::string_view name) {
  SourceLine at = stacks_.places[stacks_.node(parent).line];
  at.function = name;
  const StackId stack = child(parent, stacks_.places.number_of(at), true, false);
  inherited_[stack].role = inherited_[parent].role;  // It is no line that a loop could enter.
  return stack;
}

std::vector<NoticeRow> StackTable::notices() const {
  std::vector<NoticeRow> rows;
  for (const auto& [path, reason] : symbolizer_.problems()) {
    rows.push_back({std::string(source::kStacks), "binary_missing",
                    fmt::format("The functions of {} have no names: {}.", path, reason),
                    "Make the report where the recorded binary is.", std::nullopt});
  }
  return rows;
}

}  // namespace utilyze::analysis

#include "capture/stalls/module_lines.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <span>

namespace utilyze::capture {
namespace {

/// A kernel in Python draws on a few.
constexpr std::size_t kMaxPythonFiles = 256;

bool is_python_source(const CompiledFile& file) { return file.name.ends_with(".py"); }

std::string_view without_folder(const CompiledFile& file) {
  return file.name.substr(file.name.rfind('/') + 1);
}

}  // namespace

bool ModuleLines::needs_ptx() const {
  const std::vector<CompiledFile>& files = lines_.files();
  return !ptx_calls_ && !lines_.has_inlined_calls() && files.size() > 1 &&
         files.size() <= kMaxPythonFiles && std::ranges::any_of(files, is_python_source);
}

bool ModuleLines::has_tritons_functions() const {
  return std::ranges::any_of(lines_.files(), [](const CompiledFile& file) {
    return file.folder.ends_with("/triton/language");
  });
}

void ModuleLines::add_ptx(std::string_view ptx) {
  ptx_calls_.emplace(ptx);
  ptx_lines_.emplace(cubin_, ".nv_debug_line_sass");
}

const CompiledFile* ModuleLines::only_file_named(std::string_view name) const {
  const std::vector<CompiledFile>& files = lines_.files();
  return std::ranges::count(files, name, without_folder) == 1
             ? &*std::ranges::find(files, name, without_folder)
             : nullptr;
}

void ModuleLines::add_calls_from_ptx(CodeAddress address, std::vector<CompiledLine>& lines) const {
  if (!ptx_lines_ || !ptx_calls_ || lines.size() != 1 || lines.front().file == nullptr) {
    return;
  }
  const std::vector<CompiledLine> in_ptx = ptx_lines_->lines_at(address);
  const std::vector<PtxCalls::Place> places = ptx_calls_->at(in_ptx.empty() ? 0 : in_ptx[0].line);
  // The two tables must agree on the instruction's own line.
  if (places.empty() || places.size() > LineTable::kMaxDepth ||
      places.front() != PtxCalls::Place{without_folder(*lines.front().file), lines.front().line}) {
    return;
  }
  for (const PtxCalls::Place& call : std::span(places).subspan(1)) {
    lines.push_back({only_file_named(call.file), call.line});
  }
}

// Triton keeps a module until the kernel itself changes or moves, so the rest of a Python file may
// rightly differ from what was compiled.
std::uint32_t ModuleLines::size_of(const CompiledFile& file) {
  const auto [entry, is_new] = sizes_.try_emplace(&file);
  if (is_new) {
    std::error_code error;
    const std::uint64_t bytes =
        is_python_source(file) ? std::filesystem::file_size(file.path(), error) : file.bytes;
    const bool is_known = !error && bytes < std::numeric_limits<std::uint32_t>::max();
    entry->second = is_known ? static_cast<std::uint32_t>(bytes) : 0;
  }
  return entry->second;
}

std::vector<Location> ModuleLines::frames_at(std::string_view function, std::uint64_t offset) {
  const std::optional<CodeAddress> address = cubin_.address_of(function, offset);
  if (!address) {
    return {};
  }
  std::vector<CompiledLine> lines = lines_.lines_at(*address);
  add_calls_from_ptx(*address, lines);
  std::vector<Location> frames;
  for (const auto& [file, line, inlined] : lines) {
    if (file == nullptr) {
      break;
    }
    frames.push_back({.file = file->path(),
                      .line = line,
                      .function = std::string(inlined),
                      .count = size_of(*file)});
  }
  return frames;
}

std::size_t ModuleLines::bytes() const {
  return cubin_.bytes() + lines_.bytes() + (ptx_lines_ ? ptx_lines_->bytes() : 0) +
         (ptx_calls_ ? ptx_calls_->bytes() : 0);
}

}  // namespace utilyze::capture

#include "inspect/python_layout.h"

#include <array>
#include <string>

namespace utilyze::inspect {
namespace {

constexpr PythonLayout frame_objects(int minor, std::size_t position) {
  return {.minor = minor,
          .main_interpreter = 40,
          .newest_thread = 8,
          .collecting = 816,
          .top_frame = 24,
          .previous = 24,
          .code = 32,
          .position = position,
          .globals = 48,
          .first_local = position + 256,
          .first_line = 40,
          .file = 104,
          .name = 112,
          .line_table = 120,
          .ascii_data = 48,
          .wide_data = 72};
}

constexpr PythonLayout kPython311{.minor = 11,
                                  .main_interpreter = 48,
                                  .newest_thread = 16,
                                  .collecting = 848,
                                  .top_frame = 56,
                                  .frame_in_c_frame = 8,
                                  .previous = 48,
                                  .code = 32,
                                  .position = 56,
                                  .globals = 8,
                                  .first_local = 72,
                                  .first_line = 72,
                                  .file = 112,
                                  .name = 128,
                                  .line_table = 136,
                                  .instructions = 184,
                                  .ascii_data = 48,
                                  .wide_data = 72};

constexpr PythonLayout since_312(int minor, std::size_t owner, std::size_t instructions,
                                 std::size_t collecting) {
  return {.minor = minor,
          .main_interpreter = 48,
          .newest_thread = 72,
          .collecting = collecting,
          .top_frame = minor == 12 ? 56U : 72U,
          .frame_in_c_frame = minor == 12 ? std::optional<std::size_t>(0) : std::nullopt,
          .previous = 8,
          .code = 0,
          .position = 56,
          .globals = 24,
          .first_local = minor < 14 ? 72U : 80U,
          .owner = owner,
          .first_line = 68,
          .file = 112,
          .name = 128,
          .line_table = 136,
          .instructions = instructions,
          .version = 92,
          .ascii_data = 40,
          .wide_data = 56};
}

constexpr PythonLayout with(PythonLayout layout, const PythonLayout::Threads& threads) {
  layout.threads = threads;
  return layout;
}

constexpr std::array kLayouts{
    with(frame_objects(9, 104), {352, 176, 0, {83, 86, 48, 130}}),
    with(frame_objects(10, 96), {352, 176, 0, {83, 86, 119, 130}}),
    with(kPython311, {360, 152, 872, {83, 86, 119, 130, 75}}),
    with(since_312(12, 70, 192, 312), {384, 136, 880, {83, 150, 119, 130, 75, 121}}),
    with(since_312(13, 70, 200, 576), {16, 152, 880, {36, 118, 102, 101, 35, 103}}),
    with(since_312(14, 74, 208, 656), {16, 152, 880, {35, 120, 105, 104, 34}}),
    with(since_312(15, 74, 208, 760), {16, 176, 888, {33, 119, 104, 103, 32}})};

}  // namespace

const PythonLayout* python_layout(std::string_view version) {
  for (const PythonLayout& layout : kLayouts) {
    if (version.starts_with("3." + std::to_string(layout.minor) + ".") &&
        version.find("free-threading") == std::string_view::npos) {
      return &layout;
    }
  }
  return nullptr;
}

}  // namespace utilyze::inspect

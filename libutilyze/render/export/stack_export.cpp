// The GPU's time by stack, for pprof and for tools that read folded stacks.
#include "render/export/formats.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <ranges>

#include "base/text.h"
#include "render/report/stack_leaves.h"

namespace utilyze::render {
namespace {

// The field numbers of pprof's profile.proto, by message.
namespace profile {
constexpr std::uint32_t kSampleType = 1;
constexpr std::uint32_t kSample = 2;
constexpr std::uint32_t kLocation = 4;
constexpr std::uint32_t kFunction = 5;
constexpr std::uint32_t kStringTable = 6;
constexpr std::uint32_t kDefaultSampleType = 14;
}  // namespace profile
namespace value_type {
constexpr std::uint32_t kType = 1;
constexpr std::uint32_t kUnit = 2;
}  // namespace value_type
namespace profile_sample {
constexpr std::uint32_t kLocationId = 1;
constexpr std::uint32_t kValue = 2;
}  // namespace profile_sample
namespace profile_location {
constexpr std::uint32_t kId = 1;
constexpr std::uint32_t kLine = 4;
constexpr std::uint32_t kFunctionIdOfLine = 1;
constexpr std::uint32_t kNumberOfLine = 2;
}  // namespace profile_location
namespace profile_function {
constexpr std::uint32_t kId = 1;
constexpr std::uint32_t kName = 2;
constexpr std::uint32_t kFileName = 4;
}  // namespace profile_function

class PprofWriter {
 public:
  PprofWriter() {
    string_number("");
    for (const auto& [type, unit] :
         {std::pair("gpu", "nanoseconds"), {"idle", "nanoseconds"}, {"launches", "count"}}) {
      const std::array numbers{string_number(type), string_number(unit)};
      protozero::pbf_writer message(profile_, profile::kSampleType);
      message.add_uint64(value_type::kType, numbers[0]);
      message.add_uint64(value_type::kUnit, numbers[1]);
    }
    profile_.add_uint64(profile::kDefaultSampleType, string_number("gpu"));
  }

  void add(const Report& report, const StackLeaf& leaf) {
    std::vector<std::uint64_t> locations{location_id({"", 0, leaf.name})};
    for (const SourceLine& at : callers_of(report, leaf)) {
      locations.push_back(location_id(at));
    }
    const std::array values{leaf.is_idle ? 0 : leaf.ns, leaf.is_idle ? leaf.ns : 0, leaf.count};
    protozero::pbf_writer message(profile_, profile::kSample);
    message.add_packed_uint64(profile_sample::kLocationId, locations.begin(), locations.end());
    message.add_packed_uint64(profile_sample::kValue, values.begin(), values.end());
  }

  [[nodiscard]] std::string& bytes() { return bytes_; }

 private:
  std::uint64_t string_number(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) {
      profile_.add_string(profile::kStringTable, printable(text));
    }
    return entry->second;
  }

  std::uint64_t function_id(const SourceLine& at) {
    const std::pair names(string_number(at.function), string_number(at.file));
    const auto [entry, is_new] = functions_.try_emplace(names, functions_.size() + 1);
    if (is_new) {
      protozero::pbf_writer message(profile_, profile::kFunction);
      message.add_uint64(profile_function::kId, entry->second);
      message.add_uint64(profile_function::kName, names.first);
      message.add_uint64(profile_function::kFileName, names.second);
    }
    return entry->second;
  }

  std::uint64_t location_id(const SourceLine& at) {
    const auto [entry, is_new] = locations_.try_emplace(at, locations_.size() + 1);
    if (is_new) {
      const std::uint64_t function = function_id(at);
      protozero::pbf_writer message(profile_, profile::kLocation);
      message.add_uint64(profile_location::kId, entry->second);
      protozero::pbf_writer line(message, profile_location::kLine);
      line.add_uint64(profile_location::kFunctionIdOfLine, function);
      line.add_uint64(profile_location::kNumberOfLine, at.line);
    }
    return entry->second;
  }

  std::string bytes_;
  protozero::pbf_writer profile_{bytes_};
  std::map<std::string, std::uint64_t> strings_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> functions_;
  std::map<SourceLine, std::uint64_t> locations_;
};

Result<std::string> gzipped(std::string& bytes) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return Status::error("there is no memory to compress the profile");
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const bool is_whole =
      deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == bytes.size();
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return is_whole ? Result<std::string>(packed)
                  : Status::error("the profile is too large for pprof");
}

/// The form has no way to escape its separator.
std::string folded_name(const std::string& name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ',');
  return text;
}

}  // namespace

Status write_pprof(const Report& report, std::ostream& out) {
  PprofWriter writer;
  for (const StackLeaf& leaf : stack_leaves(report)) {
    writer.add(report, leaf);
  }
  const Result<std::string> packed = gzipped(writer.bytes());
  UTILYZE_TRY(packed.status());
  out << *packed;
  return {};
}

void write_folded(const Report& report, std::ostream& out) {
  for (const StackLeaf& leaf : stack_leaves(report)) {
    const std::vector<SourceLine> callers = callers_of(report, leaf);
    for (const SourceLine& at : callers | std::views::reverse) {
      out << folded_name(frame_label(report.lines, at)) << ';';
    }
    out << folded_name(leaf.name) << ' ' << leaf.ns << '\n';
  }
}

}  // namespace utilyze::render

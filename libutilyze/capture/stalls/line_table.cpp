#include "capture/stalls/line_table.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <numeric>
#include <tuple>

#include "trace/bytes.h"

namespace utilyze::capture {
namespace {

using trace::ByteCursor;

constexpr std::size_t kMaxLineRows = 1U << 21U;  // 72 MB.
constexpr std::size_t kMaxCompiledFiles = 1U << 17U;
constexpr std::size_t kMaxCompiledPathBytes = 4096;
constexpr std::size_t kMaxInlinedNameBytes = 1024;

namespace line_op {
constexpr std::uint8_t kExtended = 0;
constexpr std::uint8_t kCopy = 1;
constexpr std::uint8_t kAdvancePc = 2;
constexpr std::uint8_t kAdvanceLine = 3;
constexpr std::uint8_t kSetFile = 4;
constexpr std::uint8_t kConstAddPc = 8;
constexpr std::uint8_t kFixedAdvancePc = 9;
// These follow kExtended and a length.
constexpr std::uint8_t kEndSequence = 1;
constexpr std::uint8_t kSetAddress = 2;
/// NVIDIA's. It gives the calling row, from 1 within the sequence or 0 for none, and then a name.
constexpr std::uint8_t kInlinedCall = 0x90;
constexpr std::uint8_t kSetFunctionName = 0x91;
}  // namespace line_op

/// In two's complement, so that adding it wraps as it should.
std::uint64_t signed_varint(ByteCursor& in) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 63; shift += 7) {
    const std::uint64_t byte = in.fixed<std::uint8_t>();
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) {
      return byte < 0x40 ? value : value | ~std::uint64_t{0} << (shift + 7);
    }
  }
  in.fail();
  return 0;
}

std::string_view path_in(ByteCursor& in) {
  ByteCursor ahead = in;
  std::size_t length = 0;
  while (ahead.fixed<std::uint8_t>() != 0) {
    ++length;
  }
  if (length > kMaxCompiledPathBytes) {
    in.fail();
  }
  return in.bytes(length + 1).substr(0, length);
}

}  // namespace

/// Reads the header of one compilation unit, and runs the program that yields its rows.
class LineTable::UnitReader {
 public:
  UnitReader(LineTable& table, std::string_view section,
             const std::map<std::uint64_t, Relocation>& relocations)
      : table_(table), section_(section), relocations_(relocations) {}

  void read(std::string_view unit, bool is_first) {
    ByteCursor in(unit);
    const auto version = in.fixed<std::uint16_t>();
    ByteCursor header(in.bytes(in.fixed<std::uint32_t>()));
    if (version < 2 || version > 4 || !read_header(header, version)) {
      return;
    }
    // The header ends with where the unit's names begin. For sm_90, nvlink leaves that at 0.
    if (const auto base = header.fixed<std::uint32_t>(); is_first || base != 0) {
      first_name_ = base;
    }
    while (!in.at_end() && table_.rows_.size() < kMaxLineRows) {
      step(in);
    }
    if (table_.rows_.size() > sequence_start_) {
      end_sequence();
    }
  }

 private:
  struct State {
    CodeAddress address{};
    std::uint64_t file = 1;
    std::uint64_t line = 1;
    std::uint64_t caller = 0;
    std::uint64_t name = 0;
  };

  bool read_header(ByteCursor& in, std::uint16_t version) {
    address_unit_ = in.fixed<std::uint8_t>();
    in.bytes(version < 4 ? 1 : 2);
    line_base_ = in.fixed<std::uint8_t>();
    line_base_ -= line_base_ < 0x80 ? 0 : 0x100;
    line_range_ = in.fixed<std::uint8_t>();
    operand_counts_ = in.bytes(in.fixed<std::uint8_t>() - std::uint64_t{1});
    std::vector<std::string_view> folders{""};
    do {
      folders.push_back(path_in(in));
    } while (!folders.back().empty() && folders.size() < kMaxCompiledFiles);
    for (std::string_view name = path_in(in); !name.empty(); name = path_in(in)) {
      const std::uint64_t folder = in.varint();
      in.varint();  // The time of its last change, which copying the file alters.
      if (folder >= folders.size() || table_.files_.size() == kMaxCompiledFiles) {
        return false;
      }
      table_.files_.push_back({folders[folder], name, in.varint()});
    }
    return !in.failed() && line_range_ != 0;
  }

  void step(ByteCursor& in) {
    const auto opcode = in.fixed<std::uint8_t>();
    const std::uint64_t first_special = operand_counts_.size() + 1;
    if (opcode >= first_special) {
      advance((opcode - first_special) / line_range_);
      state_.line += line_base_ + (opcode - first_special) % line_range_;
      add_row();
      return;
    }
    switch (opcode) {
      case line_op::kExtended:
        extended(in.bytes(in.varint()));
        return;
      case line_op::kCopy:
        add_row();
        return;
      case line_op::kAdvancePc:
        advance(in.varint());
        return;
      case line_op::kConstAddPc:
        advance((0xff - first_special) / line_range_);
        return;
      case line_op::kAdvanceLine:
        state_.line += signed_varint(in);
        return;
      case line_op::kSetFile:
        state_.file = in.varint();
        return;
      case line_op::kFixedAdvancePc:
        state_.address.offset += in.fixed<std::uint16_t>();
        return;
      default:
        for (auto left = static_cast<std::uint8_t>(operand_counts_[opcode - 1U]); left > 0;
             --left) {
          in.varint();
        }
    }
  }

  void extended(std::string_view operation) {
    ByteCursor in(operation);
    switch (in.fixed<std::uint8_t>()) {
      case line_op::kEndSequence:
        end_sequence();
        return;
      case line_op::kSetAddress:
        set_address(operation.substr(1));
        return;
      case line_op::kInlinedCall:
        state_.caller = in.varint();
        [[fallthrough]];
      case line_op::kSetFunctionName:
        state_.name = in.varint();
        return;
      default:
        return;
    }
  }

  /// Only its relocation says which function an address is in.
  void set_address(std::string_view stored) {
    const auto found =
        relocations_.find(static_cast<std::uint64_t>(stored.begin() - section_.begin()));
    const Relocation relocation = found == relocations_.end() ? Relocation{} : found->second;
    state_.address = relocation.target;
    if (relocation.adds_to_stored) {
      state_.address.offset += ByteCursor(stored).fixed<std::uint64_t>();
    }
  }

  void advance(std::uint64_t units) { state_.address.offset += units * address_unit_; }

  void add_row() {
    Row row{.address = state_.address, .line = static_cast<std::uint32_t>(state_.line)};
    if (state_.file - 1 < table_.files_.size() - first_file_) {
      row.file = static_cast<std::uint32_t>(first_file_ + state_.file - 1);
    }
    if (state_.caller - 1 < table_.rows_.size() - sequence_start_) {
      row.caller = static_cast<std::uint32_t>(sequence_start_ + state_.caller - 1);
      row.name = first_name_ ? static_cast<std::uint32_t>(*first_name_ + state_.name) : kNone;
      table_.has_inlined_calls_ = true;
    }
    table_.rows_.push_back(row);
  }

  void end_sequence() {
    table_.rows_.push_back({.address = state_.address});
    sequence_start_ = table_.rows_.size();
    state_ = {};
  }

  LineTable& table_;
  std::string_view section_;
  const std::map<std::uint64_t, Relocation>& relocations_;
  std::size_t first_file_ = table_.files_.size();
  std::size_t sequence_start_ = table_.rows_.size();
  std::optional<std::uint32_t> first_name_;
  std::uint64_t address_unit_ = 1;
  std::uint64_t line_base_ = 0;
  std::uint64_t line_range_ = 1;
  std::string_view operand_counts_;
  State state_;
};

std::string CompiledFile::path() const {
  return (std::filesystem::path(folder) / name).lexically_normal();
}

LineTable::LineTable(const Cubin& cubin, std::string_view section)
    : cubin_(cubin), names_(cubin.section(".debug_str")) {
  const std::string_view units = cubin.section(section);
  const std::map<std::uint64_t, Relocation> relocations = cubin.relocations(section);
  ByteCursor in(units);
  for (bool is_first = true; !in.at_end(); is_first = false) {
    UnitReader(*this, units, relocations).read(in.bytes(in.fixed<std::uint32_t>()), is_first);
  }
  by_address_.resize(rows_.size());
  std::iota(by_address_.begin(), by_address_.end(), 0);
  // One sequence may begin where another ends.
  std::ranges::sort(by_address_, {}, [this](std::uint32_t row) {
    return std::tuple(rows_[row].address, rows_[row].line != 0, row);
  });
}

std::vector<CompiledLine> LineTable::lines_at(CodeAddress address) const {
  const auto next = std::ranges::upper_bound(
      by_address_, address, {}, [this](std::uint32_t row) { return rows_[row].address; });
  std::uint32_t number = next == by_address_.begin() ? kNone : *std::prev(next);
  // The compiler's own routines, as for division, have no rows and follow a function that has.
  if (number == kNone || rows_[number].line == 0 ||
      rows_[number].address < cubin_.function_start(address)) {
    return {};
  }
  std::vector<CompiledLine> lines;
  for (; number != kNone && lines.size() < kMaxDepth; number = rows_[number].caller) {
    const Row& row = rows_[number];
    lines.push_back({row.file == kNone ? nullptr : &files_[row.file], row.line,
                     string_at(names_, row.name, kMaxInlinedNameBytes)});
  }
  return lines;
}

std::size_t LineTable::bytes() const {
  return rows_.capacity() * sizeof(Row) + by_address_.size() * sizeof(std::uint32_t) +
         files_.capacity() * sizeof(CompiledFile);
}

}  // namespace utilyze::capture

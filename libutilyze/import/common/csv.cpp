#include "import/common/csv.h"

#include <absl/strings/ascii.h>
#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/decimal.h"
#include "base/numbers.h"
#include "base/text.h"

namespace utilyze::import {
namespace {

constexpr std::size_t kMaxTitleBytes = 4096;
constexpr std::size_t kMaxColumns = 16384;
constexpr std::size_t kFieldGrowthBytes = 64U << 10U;
constexpr std::size_t kMaxQuotedBytes = 60;
constexpr std::string_view kDigits = "0123456789";
constexpr int kEndOfFile = std::streambuf::traits_type::eof();

/// "Kernel_Name" and "kernel name" both give "kernelname".
std::string plain_heading(std::string_view heading) {
  std::string plain(heading);
  std::erase_if(plain, [](unsigned char letter) { return !absl::ascii_isalnum(letter); });
  return absl::AsciiStrToLower(plain);
}

/// Spaces also get inside quotes, and may be those that do not break.
std::string_view without_spaces_around(std::string_view text) {
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : {" ", "\u00a0"}) {
      text.remove_prefix(text.starts_with(space) ? space.size() : 0);
      text.remove_suffix(text.ends_with(space) ? space.size() : 0);
    }
  }
  return text;
}

/// A part of `head`; empty if there is no such line.
std::string_view line_with(std::string_view head,
                           std::initializer_list<std::string_view> headings) {
  for (std::size_t start = 0; start < std::min(head.size(), kMaxTitleBytes);) {
    const std::string_view line = head.substr(start, head.find_first_of("\r\n", start) - start);
    const std::string plain = plain_heading(line);
    if (std::ranges::all_of(headings, [&](std::string_view heading) {
          return plain.find(plain_heading(heading)) != std::string::npos;
        })) {
      return line;
    }
    start += line.size() + 1;
  }
  return {};
}

/// "1,048,576" gives "1048576". Empty unless one mark parts the digits into groups of three.
std::string without_grouping(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kDigits);
  if (first == 0 || first > 3 || text.starts_with('0')) {
    return {};
  }
  for (const std::string_view mark : {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"}) {
    std::string digits(text.substr(0, first));
    std::string_view rest = text.substr(first);
    while (rest.starts_with(mark) && rest.size() >= mark.size() + 3) {
      digits += rest.substr(mark.size(), 3);
      rest.remove_prefix(mark.size() + 3);
    }
    if (rest.empty()) {
      return digits;
    }
  }
  return {};
}

/// Reads "64.0" and "1.024E+03". It fails if there is a fraction, or if the last digits are lost.
Result<std::int64_t> whole_from_decimal(std::string text) {
  std::ranges::replace(text, ',', '.');
  const std::optional<std::int64_t> number = parse_decimal(text);
  std::string digits = text.substr(0, text.find_first_of("eE"));
  std::erase(digits, '.');
  const std::string whole = std::to_string(number.value_or(0));
  if (number && digits.size() < whole.size()) {
    return Status::error(
        "which a spreadsheet has rounded to scientific notation; use the file as the profiler "
        "wrote it");
  }
  if (!number || !digits.starts_with(whole) ||
      digits.find_first_not_of('0', whole.size()) != std::string::npos) {
    return Status::error("which is not a whole number");
  }
  return *number;
}

Result<std::int64_t> whole_from_spreadsheet(std::string_view text, char separator) {
  const std::optional<std::int64_t> grouped = parse_whole<std::int64_t>(without_grouping(text));
  if (!grouped) {
    return whole_from_decimal(std::string(text));
  }
  const bool may_be_fraction =
      text.ends_with(".000") || (text.ends_with(",000") && separator != ',');
  if (may_be_fraction && *grouped < 1'000'000) {
    return Status::error(
        fmt::format("which may be {} or {}; save it without decimals and thousands separators",
                    *grouped / 1000, *grouped));
  }
  return *grouped;
}

}  // namespace

bool has_csv_headings(std::string_view head, std::initializer_list<std::string_view> headings) {
  return !head.starts_with('{') && !head.starts_with('[') && !line_with(head, headings).empty();
}

CsvTable::CsvTable(InputStream& in, std::string_view known_heading)
    : in_(in), parser_(new csv_parser{}, [](csv_parser* parser) {
        csv_free(std::unique_ptr<csv_parser>(parser).get());
      }) {
  // The parser is not strict, because rocprofv3 does not double the quotes within a name.
  csv_init(parser_.get(), 0);
  csv_set_blk_size(parser_.get(), kFieldGrowthBytes);
  skip_to_headings(known_heading);
  if (status_.ok()) {
    read_row();
    headings_ = fields_;
    require(known_heading);
  }
}

void CsvTable::skip_to_headings(std::string_view known_heading) {
  if (in_.peek().starts_with("\xef\xbb\xbf")) {
    in_.consume(3);
  }
  const std::string_view head = in_.peek();
  const std::string_view line = line_with(head, {known_heading});
  if (line.empty()) {
    fail(fmt::format("the table has no column {}", known_heading));
    return;
  }
  separator_ = std::ranges::max(std::string_view(",;\t|"), {},
                                [&](char mark) { return std::ranges::count(line, mark); });
  csv_set_delim(parser_.get(), separator_);
  const std::string_view title = head.substr(0, line.data() - head.data());
  lines_read_ = std::max(std::ranges::count(title, '\n'), std::ranges::count(title, '\r'));
  in_.consume(title.size());
}

void CsvTable::fail(std::string message) {
  if (status_.ok()) {
    status_ = Status::error(std::move(message));
  }
}

void CsvTable::reject(Column column, std::string_view problem) {
  fail(fmt::format("line {}: {} is \"{}\", {}", line_, headings_.at(column.value_or(0)),
                   valid_utf8(text(column), kMaxQuotedBytes), problem));
}

CsvTable::Column CsvTable::column(std::string_view heading) const {
  const auto found = std::ranges::find(headings_, plain_heading(heading), plain_heading);
  return found == headings_.end() ? Column() : Column(found - headings_.begin());
}

CsvTable::Column CsvTable::require(std::string_view heading) {
  const auto count = std::ranges::count(headings_, plain_heading(heading), plain_heading);
  if (headings_.size() == 1) {
    fail("the headings are all in one field; use the file as the profiler wrote it");
  } else if (count != 1) {
    fail(fmt::format("the table has {} column {}", count == 0 ? "no" : "more than one", heading));
  }
  return column(heading);
}

void CsvTable::on_field(void* text, std::size_t size, void* table) {
  if (auto& fields = static_cast<CsvTable*>(table)->fields_; fields.size() <= kMaxColumns) {
    fields.emplace_back(without_spaces_around({static_cast<const char*>(text), size}));
  }
}

void CsvTable::on_row_end(int /*mark*/, void* table) {
  static_cast<CsvTable*>(table)->row_ended_ = true;
}

/// Gives the parser the rest of the line, or as much of it as has been read.
void CsvTable::parse_line() {
  std::string_view text = in_.peek();
  text = text.substr(0, std::min(text.find_first_of("\r\n"), text.size() - 1) + 1);
  if (csv_parse(parser_.get(), text.data(), text.size(), on_field, on_row_end, this) <
      text.size()) {
    fail(csv_strerror(csv_error(parser_.get())));
  }
  const char last = text.back();
  in_.consume(text.size());
  lines_read_ += last == '\n' || (last == '\r' && in_.sgetc() != '\n') ? 1 : 0;
}

CsvTable::RowEnd CsvTable::read_row() {
  in_.expect_token();
  while (in_.sgetc() == '\r' || in_.sgetc() == '\n') {
    parse_line();
  }
  line_ = lines_read_ + 1;
  fields_.clear();
  row_ended_ = false;
  while (!row_ended_ && status_.ok() && in_.sgetc() != kEndOfFile) {
    parse_line();
  }
  RowEnd end = RowEnd::kLine;
  if (!row_ended_) {
    csv_set_opts(parser_.get(), CSV_STRICT | CSV_STRICT_FINI);
    const bool is_closed = csv_fini(parser_.get(), on_field, on_row_end, this) == 0;
    end = is_closed ? RowEnd::kFile : RowEnd::kFileInQuotes;
  }
  if (fields_.size() > kMaxColumns) {
    fail(fmt::format("line {} has more than {} fields", line_, kMaxColumns));
  } else if (end == RowEnd::kFileInQuotes && lines_read_ >= line_) {
    fail(fmt::format("line {}: a quote is never closed", line_));
  }
  while (fields_.size() > headings_.size() && fields_.back().empty()) {
    fields_.pop_back();
  }
  return end;
}

bool CsvTable::next() {
  while (status_.ok() && in_.sgetc() != kEndOfFile) {
    const RowEnd end = read_row();
    // Joining tables with cat repeats their headings.
    if (end != RowEnd::kFileInQuotes &&
        (std::ranges::all_of(fields_, &std::string::empty) || fields_ == headings_)) {
      continue;
    }
    if (end == RowEnd::kFileInQuotes ||
        (end == RowEnd::kFile && (fields_.size() < headings_.size() || in_.cut_off()))) {
      cut_off_ = true;
    } else if (fields_.size() != headings_.size()) {
      fail(fmt::format("line {} has {} field{}, but there are {} headings", line_, fields_.size(),
                       fields_.size() == 1 ? "" : "s", headings_.size()));
    } else {
      return status_.ok();
    }
  }
  return false;
}

std::string_view CsvTable::text(Column column) const {
  return column ? std::string_view(fields_.at(*column)) : std::string_view();
}

std::optional<std::int64_t> CsvTable::number(Column column) {
  const std::string_view field = text(column);
  if (const auto plain = parse_whole<std::int64_t>(field); plain || field.empty()) {
    return plain;
  }
  const Result<std::int64_t> number = whole_from_spreadsheet(field, separator_);
  if (!number.ok()) {
    reject(column, number.status().message());
    return std::nullopt;
  }
  return *number;
}

}  // namespace utilyze::import

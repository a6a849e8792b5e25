// Tables whose cells know what they mean. A table is defined once, as a list of Column<Row>, and
// text, Markdown, CSV, sorting and the HTML page all work from that list.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "profile/counters.h"

namespace utilyze::render {

enum class Tone : std::uint8_t { kPlain, kHeading, kFaint, kWarning };

/// What a column holds, which decides how its values are printed, aligned and sorted.
enum class Kind : std::uint8_t {
  kName,      ///< Text that is shortened if the table is too wide.
  kText,      ///< Text that is never shortened.
  kCode,      ///< A line of source. In a terminal, it has a line of its own below its row.
  kTag,       ///< An identifier or a word from a fixed list, aligned like a number.
  kCount,     ///< "1,234".
  kDuration,  ///< In nanoseconds.
  kBytes,
  kPercent,
  kNumber,   ///< In any other unit.
  kCounter,  ///< A Value, with the mark of its source.
};

constexpr bool is_left_aligned(Kind kind) {
  return kind == Kind::kName || kind == Kind::kText || kind == Kind::kCode;
}

struct Cell {
  /// An unknown value. So are an empty optional and an empty string.
  Cell() = default;
  Cell(std::string words);
  Cell(std::string_view words) : Cell(std::string(words)) {}
  Cell(const char* words) : Cell(std::string(words)) {}
  Cell(std::uint64_t number) : value(number) {}
  Cell(std::uint32_t number) : value(std::uint64_t{number}) {}
  Cell(double number) : value(number) {}
  Cell(const Value& counter) : value(counter) {}
  template <class T>
  Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}

  // Each of these returns the cell with the member of that name set.
  [[nodiscard]] Cell with_text(std::string its_text) &&;
  [[nodiscard]] Cell with_tone(Tone its_tone) &&;
  [[nodiscard]] Cell with_order(std::optional<double> its_order) &&;
  [[nodiscard]] Cell with_badge(std::string_view its_badge) &&;

  [[nodiscard]] bool is_known() const { return value.index() != 0; }

  /// What it sorts by, unless it is text or unknown.
  [[nodiscard]] std::optional<double> number() const;

  /// What CSV gets.
  std::variant<std::monostate, std::string, std::uint64_t, double, Value> value;
  std::optional<std::string> text;  ///< What people see, if not the value as its kind prints it.
  std::optional<Tone> tone;
  std::optional<double> order;  ///< What to sort by, if not the value.
  std::string_view badge;       ///< The page shows it as a badge of this style. Never users' text.
};

/// What people see: "-" for an unknown value.
std::string text_of(const Cell& cell, Kind kind);

/// A counter that was not measured is faint, unless the cell has a tone of its own.
Tone tone_of(const Cell& cell, Kind kind);

struct ColumnInfo {
  std::string key{};      ///< Its permanent name in CSV. Without one, it is only for people.
  std::string heading{};  ///< Without one, it is only for CSV.
  Kind kind = Kind::kText;
  std::string sort_key{};     ///< The value of --sort that orders rows by it.
  std::string description{};  ///< What the page says of it on request.
  bool page_only = false;     ///< The HTML page has room for it, but text has not.
  /// If text is too wide although its names are shortened, the highest go first; 0 never does.
  int drop_order = 0;
};

struct Table {
  std::vector<ColumnInfo> columns{};
  std::vector<std::vector<Cell>> rows{};  ///< Each has a cell for every column.
};

template <class Row>
struct Column {
  ColumnInfo info;
  std::function<Cell(const Row&)> get;  ///< A pointer to a member will do.
};

template <class Row>
using Columns = std::vector<Column<Row>>;

/// Appends the columns of a part of the row. `part_of(row)` points to the part, or is null if the
/// row has none.
template <class Row, class Part, class PartOf>
void append_columns(Columns<Row>& columns, const Columns<Part>& more, PartOf part_of) {
  for (const Column<Part>& column : more) {
    columns.push_back({column.info, [get = column.get, part_of](const Row& row) {
                         const Part* part = part_of(row);
                         return part != nullptr ? get(*part) : Cell();
                       }});
  }
}

template <class Row>
void append_columns(Columns<Row>& columns, const Columns<Row>& more) {
  columns.insert(columns.end(), more.begin(), more.end());
}

/// Who a table is for. Markdown has the columns of text.
enum class Output : std::uint8_t { kText, kCsv, kPage };

bool appears_in(Output output, const ColumnInfo& column);

/// All of them for 0.
template <class Row>
std::span<const Row> first_of(const std::vector<Row>& rows, std::size_t top) {
  return std::span(rows).first(top == 0 ? rows.size() : std::min(top, rows.size()));
}

/// The first `top` rows, or all for 0, with the columns that `output` has.
template <class Row>
Table tabulate(const Columns<Row>& columns, const std::vector<Row>& rows, Output output,
               std::size_t top = 0) {
  const std::span<const Row> listed = first_of(rows, top);
  Table table;
  table.rows.resize(listed.size());
  for (const Column<Row>& column : columns) {
    if (appears_in(output, column.info)) {
      table.columns.push_back(column.info);
      for (std::size_t row = 0; row < listed.size(); ++row) {
        table.rows[row].push_back(column.get(listed[row]));
      }
    }
  }
  return table;
}

/// The positions of `cells` in sorted order: text upwards, numbers downwards, unknown values last.
/// Equal cells keep their order.
std::vector<std::size_t> sorted_positions(const std::vector<Cell>& cells);

/// Sorts by the column that has `sort_key`. If none has, the rows stay as they are.
template <class Row>
void sort_by(std::string_view sort_key, const Columns<Row>& columns, std::vector<Row>& rows) {
  const auto column = std::ranges::find_if(
      columns, [sort_key](const Column<Row>& one) { return one.info.sort_key == sort_key; });
  if (sort_key.empty() || column == columns.end()) {
    return;
  }
  std::vector<Cell> cells;
  cells.reserve(rows.size());
  for (const Row& row : rows) {
    cells.push_back(column->get(row));
  }
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const std::size_t position : sorted_positions(cells)) {
    sorted.push_back(std::move(rows[position]));
  }
  rows = std::move(sorted);
}

}  // namespace utilyze::render

// The tables that --by chooses among: one for each dimension, and those of devices, processes and
// steps.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "render/format/layout.h"
#include "render/format/table.h"
#include "report/report.h"

namespace utilyze::render {

inline constexpr std::size_t kDefaultTop = 20;
inline constexpr std::size_t kBriefTop = 3;

/// What the user asked to see.
struct View {
  std::string by = "kernel";      ///< The main table.
  std::size_t top = kDefaultTop;  ///< The rows in it; 0 for all.
  std::string sort{};             ///< One of sort_keys(), or empty for each table's own order.
  bool by_name = false;           ///< The kernels were chosen by name, so a few are shown in full.
  bool is_brief = false;          ///< JSON has only the first `top` rows of each table.
};

/// A table, and the paragraphs that follow it in text. If it has no rows, they stand for it.
struct Listing {
  Table table;
  std::vector<Span> notes{};
};

/// The note on how to see the rows that were left out.
Span more_rows(std::string_view id, std::size_t count);

/// The first `view.top` rows, with that note.
template <class Row>
Listing list_rows(std::string_view id, const Columns<Row>& columns, const std::vector<Row>& rows,
                  const View& view, Output output) {
  Listing listing{tabulate(columns, rows, output, view.top)};
  if (rows.size() > listing.table.rows.size()) {
    listing.notes.push_back(more_rows(id, rows.size() - listing.table.rows.size()));
  }
  return listing;
}

struct TableInfo {
  std::string_view id{};
  std::string title{};  ///< On the page; by default, the first heading.
  /// Lists the first `view.top` rows.
  std::function<Listing(const Report& report, const View& view, Output output)> list{};
  /// Whether text and the page have the table although --by names another. Null for never.
  bool (*is_side_table)(const Report& report) = nullptr;
  /// The keys of CSV as it was first released. Columns that were added since follow them.
  std::string_view csv_order{};
};

/// In the order in which text prints them.
std::span<const TableInfo> report_tables();

const TableInfo& info_of(std::string_view id);

/// The names that --by takes.
std::vector<std::string> table_names();

}  // namespace utilyze::render

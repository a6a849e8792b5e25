// An SQLite file from a source that is not trusted, read a table at a time.
#pragma once

#include <utilyze/status.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/common/input_stream.h"

struct sqlite3;
struct sqlite3_stmt;

namespace utilyze::import {

inline constexpr std::string_view kSqliteMagic = "SQLite format 3";

/// A column that the table lacks reads as NULL, which is what lets one reader serve every schema.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement);

  [[nodiscard]] bool has(std::string_view column) const { return columns_.contains(column); }
  /// Empty unless the value is an integer.
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view column) const;
  /// An integer as unsigned, or 0. SQLite stores a high address as a negative number.
  [[nodiscard]] std::uint64_t bits(std::string_view column) const {
    return static_cast<std::uint64_t>(number(column).value_or(0));
  }
  /// Empty unless the value is a blob. Valid until the next row.
  [[nodiscard]] std::string_view blob(std::string_view column) const;
  /// Empty unless the value is text. Valid until the next row.
  [[nodiscard]] std::string_view text(std::string_view column) const;

 private:
  [[nodiscard]] std::optional<int> column_of_type(std::string_view column, int type) const;
  [[nodiscard]] std::string_view bytes_in(const void* value, int column) const;

  sqlite3_stmt* statement_;
  std::vector<std::string> names_;
  std::unordered_map<std::string_view, int> columns_;
};

/// Only plain tables are read. Views, triggers and virtual tables never run.
class Database {
 public:
  using OnRow = std::function<void(const Row&)>;

  /// Reads a regular file where it lies, and writes nothing beside it.
  static Result<Database> open(const File& file);
  /// Reads a pipe or gzip data through a temporary file.
  static Result<Database> open(InputStream& in);

  [[nodiscard]] bool has(const std::string& table) const { return tables_.contains(table); }

  [[nodiscard]] bool has_table_starting(std::string_view prefix) const;

  /// A table that is absent has no rows.
  void each_row(const std::string& table, const OnRow& on_row);

  /// Each combination of values of those `columns` that the table has, once.
  void each_distinct(const std::string& table, const std::vector<std::string>& columns,
                     const OnRow& on_row);

  /// The `value` in the row of the database's one table of strings whose `key` column holds `id`,
  /// or an empty string. It lives as long as the database.
  std::string_view look_up(const char* table, const char* key, std::int64_t id);

  /// The first failure of any query.
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  explicit Database(const std::string& path);
  void run(const std::string& sql, const OnRow& on_row);
  void fail();

  std::shared_ptr<sqlite3> connection_;
  std::set<std::string> tables_;
  std::unordered_map<std::int64_t, std::string> strings_;
  Status status_;
};

}  // namespace utilyze::import

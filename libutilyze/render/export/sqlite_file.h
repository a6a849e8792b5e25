// A new SQLite database, built in a file without a name and then copied to a stream.
#pragma once

#include <utilyze/status.h>

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <variant>

#include "base/file.h"

struct sqlite3;
struct sqlite3_stmt;

namespace utilyze::render {

/// Text is not owned. Empty text and an empty optional are NULL.
struct SqlValue {
  SqlValue(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  SqlValue(double number) : value(number) {}
  SqlValue(std::string_view text) : value(text) {}
  SqlValue(const std::string& text) : value(std::string_view(text)) {}
  template <class T>
  SqlValue(const std::optional<T>& maybe) {
    if (maybe) {
      *this = SqlValue(*maybe);
    }
  }

  std::variant<std::monostate, std::int64_t, double, std::string_view> value;
};

/// After its first failure it does nothing more.
class SqliteFile {
 public:
  /// The file lies beside `output`, where there has to be room for it anyway; or, if that is no
  /// regular file, in TMPDIR.
  explicit SqliteFile(const std::string& output);

  void execute(const char* sql);

  /// A value for each column. Text is made printable. `table` must be a constant.
  void insert(std::string_view table, std::initializer_list<SqlValue> row);

  /// Everything must have been committed. A failure of `out` is left for its owner to find.
  void copy_to(std::ostream& out);

  [[nodiscard]] const Status& status() const { return status_; }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  sqlite3_stmt* statement_for(std::string_view table, std::size_t columns);
  bool check(int code);

  File file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string_view, Statement> inserts_;
  Status status_;
};

}  // namespace utilyze::render

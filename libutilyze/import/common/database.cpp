#include "import/common/database.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cstdlib>

namespace utilyze::import {
namespace {

constexpr int kMaxValueBytes = 64 << 20;

}  // namespace

Row::Row(sqlite3_stmt* statement) : statement_(statement), names_(sqlite3_column_count(statement)) {
  for (int i = 0; std::string& name : names_) {
    name = sqlite3_column_name(statement, i);
    columns_.emplace(name, i++);
  }
}

std::optional<int> Row::column_of_type(std::string_view column, int type) const {
  const auto found = columns_.find(column);
  return found != columns_.end() && sqlite3_column_type(statement_, found->second) == type
             ? std::optional(found->second)
             : std::nullopt;
}

std::optional<std::int64_t> Row::number(std::string_view column) const {
  const std::optional<int> at = column_of_type(column, SQLITE_INTEGER);
  return at ? std::optional<std::int64_t>(sqlite3_column_int64(statement_, *at)) : std::nullopt;
}

std::string_view Row::text(std::string_view column) const {
  const std::optional<int> at = column_of_type(column, SQLITE_TEXT);
  return at ? bytes_in(sqlite3_column_text(statement_, *at), *at) : "";
}

std::string_view Row::blob(std::string_view column) const {
  const std::optional<int> at = column_of_type(column, SQLITE_BLOB);
  return at ? bytes_in(sqlite3_column_blob(statement_, *at), *at) : "";
}

std::string_view Row::bytes_in(const void* value, int column) const {
  return {static_cast<const char*>(value),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::string& path) {
  sqlite3* connection = nullptr;
  // "immutable" means no locks and no journal, so read-only and network file systems work.
  const int opened =
      sqlite3_open_v2(("file:" + path + "?immutable=1").c_str(), &connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection, sqlite3_close);
  if (opened != SQLITE_OK) {
    fail();
    return;
  }
  sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_TRIGGER}) {
    sqlite3_db_config(connection, feature, 0, nullptr);
  }
  sqlite3_drop_modules(connection, nullptr);
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, kMaxValueBytes);
  run("PRAGMA cell_size_check = ON", [](const Row&) {});
  run("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0",
      [&](const Row& row) { tables_.emplace(row.text("name")); });
}

Result<Database> Database::open(const File& file) {
  Database database("/proc/self/fd/" + std::to_string(file.descriptor()));
  UTILYZE_TRY(database.status());
  return database;
}

Result<Database> Database::open(InputStream& in) {
  std::string path = temporary_name();
  const std::string folder = path.substr(0, path.rfind('/'));
  const File file(mkstemp(path.data()));
  if (file.descriptor() < 0) {
    return errno_status("cannot be unpacked into " + folder + " (TMPDIR)");
  }
  // SQLite opens files by name, so the name has to last until it has done so.
  const std::unique_ptr<const char, int (*)(const char*)> name(path.c_str(), unlink);
  if (const Status copied = in.copy_to(file); !copied.ok()) {
    return Status::error("cannot be unpacked into " + folder + " (TMPDIR): " + copied.message());
  }
  if (in.cut_off()) {
    return Status::error("its gzip data is cut off, and part of a database cannot be read");
  }
  return open(file);
}

bool Database::has_table_starting(std::string_view prefix) const {
  const auto next = tables_.lower_bound(std::string(prefix));
  return next != tables_.end() && next->starts_with(prefix);
}

void Database::each_row(const std::string& table, const OnRow& on_row) {
  if (has(table)) {
    run("SELECT * FROM " + table, on_row);
  }
}

void Database::each_distinct(const std::string& table, const std::vector<std::string>& columns,
                             const OnRow& on_row) {
  if (!has(table)) {
    return;
  }
  std::string list = "0";
  run("SELECT * FROM " + table + " LIMIT 1", [&](const Row& first) {
    for (const std::string& column : columns) {
      list += first.has(column) ? ", " + column : "";
    }
  });
  run("SELECT DISTINCT " + list + " FROM " + table, on_row);
}

std::string_view Database::look_up(const char* table, const char* key, std::int64_t id) {
  const auto [entry, is_new] = strings_.try_emplace(id);
  std::string& value = entry->second;
  if (is_new && has(table)) {
    run(fmt::format("SELECT value FROM {} WHERE {} = {} LIMIT 1", table, key, id),
        [&](const Row& row) { value = row.text("value"); });
  }
  return value;
}

void Database::run(const std::string& sql, const OnRow& on_row) {
  sqlite3_stmt* statement = nullptr;
  if (!status_.ok() ||
      sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    fail();
    return;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  const Row row(statement);
  int step = sqlite3_step(statement);
  for (; step == SQLITE_ROW; step = sqlite3_step(statement)) {
    on_row(row);
  }
  if (step != SQLITE_DONE) {
    fail();
  }
}

void Database::fail() {
  if (status_.ok()) {
    status_ = Status::error("the SQLite database cannot be read (" +
                            std::string(sqlite3_errmsg(connection_.get())) +
                            "); if it is damaged or cut off, copy or export it again");
  }
}

}  // namespace utilyze::import

#include "render/export/sqlite_file.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error_codes.h"
#include "base/random_name.h"
#include "base/text.h"

namespace utilyze::render {
namespace {

std::string scratch_pattern(const std::string& output) {
  struct stat info{};
  const bool special = lstat(output.c_str(), &info) == 0 && !S_ISREG(info.st_mode);
  if (!special && !output.empty() && output != "-") {
    // SQLite may take a name that begins with "file:" for a URI.
    return (output.starts_with('/') ? "" : "./") + output + ".XXXXXX";
  }
  return temporary_name();
}

/// SQLite takes only a name, under which another user may have put something else by then.
Status check_same_file(sqlite3* connection, const File& ours) {
  const std::string secret = random_name();
  UTILYZE_TRY(write_all(ours.descriptor(), secret));
  std::string seen(secret.size(), '\0');
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr ||
      file->pMethods->xRead(file, seen.data(), static_cast<int>(seen.size()), 0) != SQLITE_OK ||
      seen != secret) {
    return Status::error("its temporary file was replaced while it was being opened");
  }
  return ftruncate(ours.descriptor(), 0) == 0 ? Status() : errno_status("its temporary file");
}

int bind(sqlite3_stmt* statement, int column, const SqlValue& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell.value)) {
    return sqlite3_bind_int64(statement, column, *integer);
  }
  if (const auto* real = std::get_if<double>(&cell.value)) {
    return sqlite3_bind_double(statement, column, *real);
  }
  const auto* bytes = std::get_if<std::string_view>(&cell.value);
  if (bytes == nullptr || bytes->empty()) {
    return sqlite3_bind_null(statement, column);
  }
  const std::string text = printable(*bytes);
  return sqlite3_bind_text64(statement, column, text.data(), text.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

}  // namespace

SqliteFile::SqliteFile(const std::string& output) : connection_(nullptr, sqlite3_close) {
  std::string path = scratch_pattern(output);
  file_ = File(mkstemp(path.data()));
  if (file_.descriptor() < 0) {
    status_ = errno_status("no temporary file can be made as " + path);
    return;
  }
  sqlite3* connection = nullptr;
  // Nobody else can open it, so it needs no locks, which some network file systems lack.
  const int opened = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none");
  connection_.reset(connection);
  if (check(opened)) {
    status_ = check_same_file(connection, file_);
  }
  execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  // Without a journal SQLite has no more use for the name, and a killed export leaves nothing.
  unlink(path.c_str());
}

bool SqliteFile::check(int code) {
  if (code != SQLITE_OK && code != SQLITE_DONE && status_.ok()) {
    const int cause = errno;
    status_ = Status::error(sqlite3_errmsg(connection_.get()), sqlite_code(code));
    if (code == SQLITE_IOERR && cause != 0) {
      errno = cause;
      status_ = errno_status(status_.message());
    }
  }
  return status_.ok();
}

void SqliteFile::execute(const char* sql) {
  if (status_.ok()) {
    check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
  }
}

sqlite3_stmt* SqliteFile::statement_for(std::string_view table, std::size_t columns) {
  Statement& statement = inserts_.try_emplace(table, nullptr, sqlite3_finalize).first->second;
  if (!statement) {
    std::string sql = "INSERT INTO " + std::string(table) + " VALUES (?";
    for (std::size_t column = 1; column < columns; ++column) {
      sql += ", ?";
    }
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), (sql + ")").c_str(), -1, &prepared, nullptr));
    statement.reset(prepared);
  }
  return statement.get();
}

void SqliteFile::insert(std::string_view table, std::initializer_list<SqlValue> row) {
  sqlite3_stmt* statement = status_.ok() ? statement_for(table, row.size()) : nullptr;
  if (statement == nullptr) {
    return;
  }
  for (int column = 0; const SqlValue& cell : row) {
    if (!check(bind(statement, ++column, cell))) {
      return;
    }
  }
  check(sqlite3_step(statement));
  sqlite3_reset(statement);
}

void SqliteFile::copy_to(std::ostream& out) {
  constexpr std::size_t kPiece = 1U << 20U;
  const auto size = static_cast<std::uint64_t>(lseek(file_.descriptor(), 0, SEEK_END));
  for (std::uint64_t offset = 0; offset < size && out && status_.ok();) {
    const std::string piece = file_.read_at(offset, kPiece);
    if (piece.empty()) {
      status_ = errno_status("the temporary file cannot be read back");
    }
    out << piece;
    offset += piece.size();
  }
}

}  // namespace utilyze::render

// Files and child processes for tests.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>

namespace utilyze::test {

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& bytes);

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// Each test works in an empty directory of its own.
class ScratchTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Runs `body` in a child process, which then calls exit(0). It is killed after a minute.
  static Outcome in_child(const std::function<void()>& body);

  /// Runs a shell command.
  static Outcome shell(const std::string& command);

 private:
  std::filesystem::path before_;
  std::filesystem::path scratch_;
};

/// A file of the corpus of real recordings, or an empty string if UTILYZE_CORPUS is not set.
std::string corpus_file(const std::string& name);

}  // namespace utilyze::test

#define SKIP_WITHOUT_CORPUS()                     \
  if (::utilyze::test::corpus_file("").empty()) { \
    GTEST_SKIP() << "UTILYZE_CORPUS is not set";  \
  }

#include "support/scratch.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace utilyze::test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void ScratchTest::SetUp() {
  std::string name = fs::temp_directory_path() / "utilyze-test-XXXXXX";
  ASSERT_NE(mkdtemp(name.data()), nullptr);
  before_ = fs::current_path();
  scratch_ = name;
  fs::create_directory(scratch_ / "work");
  fs::current_path(scratch_ / "work");
}

void ScratchTest::TearDown() {
  fs::current_path(before_);
  fs::remove_all(scratch_);
}

Outcome ScratchTest::in_child(const std::function<void()>& body) {
  static_cast<void>(std::fflush(nullptr));
  const pid_t child = fork();
  if (child == 0) {
    dup2(creat("../stdout", 0600), STDOUT_FILENO);
    dup2(creat("../stderr", 0600), STDERR_FILENO);
    alarm(60);
    const bool failed_before = HasFailure();
    body();
    std::exit(HasFailure() && !failed_before ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file("../stdout"),
          read_file("../stderr")};
}

Outcome ScratchTest::shell(const std::string& command) {
  return in_child([&] { execl("/bin/sh", "sh", "-c", command.c_str(), nullptr); });
}

std::string corpus_file(const std::string& name) {
  const char* root = std::getenv("UTILYZE_CORPUS");
  return root == nullptr || *root == '\0' ? "" : root + ("/" + name);
}

}  // namespace utilyze::test

// Usage: count_kernels TRACE. Prints the marks, then the number of kernels.
#include <utilyze/reader.h>

#include <iostream>

namespace {

struct Counter : utilyze::Visitor {
  void on_kernel(const utilyze::Kernel& /*record*/) override { ++kernels; }
  void on_mark(const utilyze::Mark& mark) override { std::cout << mark.name << ' '; }
  int kernels = 0;
};

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the test too.
  auto reader = utilyze::TraceReader::open(argc > 1 ? argv[1] : "");
  if (!reader.ok()) {
    std::cerr << reader.status().message() << '\n';
    return 1;
  }
  Counter counter;
  reader->read_all(counter);
  std::cout << counter.kernels << '\n';
}

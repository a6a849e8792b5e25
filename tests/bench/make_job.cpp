// Writes the traces of a made-up training job, for tests/bench/scale.py.
//
// Usage: make_job DIRECTORY RANKS LAUNCHES [SIZES [KERNELS [DEPTH [EVERY]]]]. Each step has 800
// launches of 200 kernels and an all-reduce, with five counters sampled each millisecond. The last
// rank is a fifth slower. Each step takes one of SIZES sizes, and each kernel has a shape for every
// size.
//
// With KERNELS, there are that many, and each launch takes a kernel and a size at random. With
// DEPTH, each kernel has a line of its own, below which lie that many frames of a library. With
// EVERY, the kernels are in order again, and one in so many is an all-reduce that has a record.
#include <array>
#include <fstream>
#include <iostream>
#include <random>

#include "trace/metrics.h"
#include "trace/shape_table.h"
#include "trace/writer.h"

namespace utilyze {
namespace {

constexpr Time kInterval = 1'000'000;
constexpr std::uint32_t kStep = 800;

struct Job {
  std::uint32_t ranks = 1;
  std::uint32_t launches = 0;
  std::uint32_t sizes = 1;
  std::uint32_t kernels = 200;
  std::uint32_t depth = 0;
  std::uint32_t every = 0;
  bool is_shuffled = false;
};

class Rank {
 public:
  Rank(Visitor& out, std::uint32_t rank, const Job& job)
      : out_(out), sizes_(job.sizes), depth_(job.depth), random_(rank + 1) {
    for (std::uint32_t id = 0; id <= job.kernels; ++id) {
      const std::string name =
          id < job.kernels ? "kernel_" + std::to_string(id) : "ncclDevKernel_AllReduce";
      for (std::uint32_t size = 0; size < sizes_; ++size) {
        shapes_.push_back(
            table_.intern({0, name, {2000 + id + 16 * size, 1, 1}, {256, 1, 1}, 32, 0}));
      }
      add_stack(id);
    }
    for (std::size_t metric = 0; metric < values_.size(); ++metric) {
      values_.at(metric).key = metric::kBuiltIn.at(metric).key;
    }
  }

  void choose_size() { size_ = static_cast<std::uint32_t>(sizes_ > 1 ? random_() % sizes_ : 0); }

  std::uint32_t any_of(std::uint32_t count) {
    return static_cast<std::uint32_t>(random_() % count);
  }

  /// The largest size takes three times as long as the smallest.
  [[nodiscard]] Time usual_length(std::uint32_t kernel) const {
    return Time{5000 + kernel * 7919 % 60'000} * (sizes_ + 2 * size_) / sizes_;
  }

  /// Gives its start.
  Time launch(std::uint32_t kernel, Time length) {
    const Time start = now_ + 1000 + random_() % 500;
    now_ = start + length + random_() % (length / 32);
    Kernel record{0, 7, start, now_, shapes_[kernel * sizes_ + size_], ++calls_};
    if (depth_ > 0) {
      record.stack = kernel * (depth_ + 1) + 1 + any_of(depth_ + 1);
    }
    out_.on_kernel(record);
    for (Time from = start; from < now_;) {
      if (from >= sample_ + kInterval) {
        end_sample();
      }
      const Time until = std::min(now_, sample_ + kInterval);
      for (std::size_t metric = 0; metric < values_.size(); ++metric) {
        values_.at(metric).value +=
            static_cast<double>((until - from) * ((Time{kernel} * 37 + metric * 11) % 100)) /
            kInterval;
      }
      from = until;
    }
    return start;
  }

 private:
  void add_stack(std::uint32_t kernel) {
    const std::uint32_t first = kernel * (depth_ + 1) + 1;
    for (std::uint32_t level = 0; depth_ > 0 && level <= depth_; ++level) {
      const std::string function = "call_" + std::to_string(level == 0 ? kernel / 10 : level);
      out_.on_frame({.id = first + level,
                     .parent = level == 0 ? Stack() : first + level - 1,
                     .file = level == 0 ? "/work/train.py" : "/env/site-packages/library/calls.py",
                     .line = level == 0 ? kernel + 1 : level,
                     .function = function});
    }
  }

  void end_sample() {
    for (MetricValue& metric : values_) {
      metric.value = std::round(metric.value * 100) / 100;
    }
    out_.on_sample({0, sample_, sample_ + kInterval, values_});
    sample_ += kInterval;
    for (MetricValue& metric : values_) {
      metric.value = 0;
    }
  }

  Visitor& out_;
  std::uint32_t sizes_;
  std::uint32_t depth_;
  std::uint32_t size_ = 0;
  std::minstd_rand random_;
  trace::ShapeTable table_;
  std::vector<const Shape*> shapes_;
  std::array<MetricValue, metric::kBuiltIn.size()> values_{};
  Time now_ = 1'700'000'000'000'000'000;
  Time sample_ = now_;
  std::uint64_t calls_ = 0;
};

bool write_rank(const std::string& path, std::uint32_t rank, const Job& job) {
  const std::uint32_t ranks = job.ranks;
  std::ofstream file(path, std::ios::binary);
  trace::Writer writer([&](const trace::EncodedBytes& chunk) {
    file << chunk.bytes;
    return std::nullopt;
  });
  Visitor& out = writer.records();
  out.on_process({1000 + rank, "node" + std::to_string(rank / 8), rank, "1", "train", ranks});
  out.on_device({0, "Made-up GPU", "GPU-" + std::to_string(rank), 132, 64});
  const bool slow = ranks > 1 && rank == ranks - 1;
  Rank gpu(out, rank, job);
  for (std::uint64_t launch = 1; launch <= job.launches; ++launch) {
    const auto kernel = job.is_shuffled ? gpu.any_of(job.kernels)
                                        : static_cast<std::uint32_t>(launch % job.kernels);
    if (job.is_shuffled) {
      gpu.choose_size();
    }
    if (job.every > 0 && launch % job.every == 0) {
      const Time start = gpu.launch(job.kernels, slow ? 50'000 : 50'000 + 7000 * job.every);
      out.on_collective(
          {{"world", ranks, rank, CollectiveOperation::kAllReduce, launch / job.every, 1U << 22U},
           0,
           7,
           start});
    } else if (launch % kStep == 0) {
      gpu.launch(job.kernels, slow || ranks == 1 ? 500'000 : 6'000'000);
      gpu.choose_size();
    } else {
      gpu.launch(kernel, gpu.usual_length(kernel) * (slow ? 6 : 5) / 5);
    }
    if (launch % 16'000 == 0) {
      writer.flush();  // About twice a second, as when recording.
    }
  }
  writer.finish();
  return static_cast<bool>(file.flush());
}

}  // namespace
}  // namespace utilyze

int main(int argc, char** argv) try {
  if (argc < 4 || argc > 8) {
    throw std::invalid_argument(
        "usage: make_job DIRECTORY RANKS LAUNCHES [SIZES [KERNELS [DEPTH [EVERY]]]]");
  }
  using utilyze::Job;
  Job job{.is_shuffled = argc > 5 && argc < 8};
  constexpr std::array kArguments{&Job::ranks,   &Job::launches, &Job::sizes,
                                  &Job::kernels, &Job::depth,    &Job::every};
  for (int index = 2; index < argc; ++index) {
    job.*kArguments.at(index - 2) = static_cast<std::uint32_t>(std::stoul(argv[index]));
  }
  for (std::uint32_t rank = 0; rank < job.ranks; ++rank) {
    const std::string path = std::string(argv[1]) + "/" + std::to_string(rank) + ".bin";
    if (!utilyze::write_rank(path, rank, job)) {
      throw std::runtime_error("cannot write " + path);
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

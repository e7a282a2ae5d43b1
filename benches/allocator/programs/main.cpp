// workloads NAME SCALE THREADS: runs one workload and prints its checksum.
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "workload.hpp"

namespace {

struct Workload {
  const char* name;
  Checksum (*run)(Job);
  unsigned threads_per_copy;
};

constexpr Workload workloads[] = {
    {"bursts", bursts, 1},
    {"trees", trees, 1},
    {"random-lifetimes", random_lifetimes, 1},
    {"containers", containers, 1},
    {"aged-list", aged_list, 1},
    {"producer-consumer", producer_consumer, 2},
    {"short-threads", short_threads, 1},
    {"medium-blocks", medium_blocks, 1},
    {"large-blocks", large_blocks, 1},
    {"growing-realloc", growing_realloc, 1},
    {"scratch-buffers", scratch_buffers, 1},
    {"aligned-blocks", aligned_blocks, 1},
    {"sparse-stacks", sparse_stacks, 1},
    {"page-cache", page_cache, 1},
    {"long-queue", long_queue, 1},
    {"shifting-sizes", shifting_sizes, 1},
    {"tiny-threads", tiny_threads, 1},
    {"shared-table", shared_table, 1},
};

// Every copy does the whole amount of work; the first runs on the main thread.
Checksum run_copies(const Workload& workload, double scale, unsigned threads) {
  std::atomic<Checksum> sum{0};
  auto copy = [&](unsigned index) { sum += workload.run(Job{scale, index + 1}); };
  std::vector<std::thread> others;
  for (unsigned index = 1; index < threads / workload.threads_per_copy; ++index) others.emplace_back(copy, index);
  copy(0);
  for (std::thread& other : others) other.join();
  return sum;
}

}  // namespace

int main(int argc, char** argv) {
  for (const Workload& workload : workloads) {
    if (argc != 4 || std::strcmp(argv[1], workload.name) != 0) continue;
    std::printf("%" PRIu64 "\n", run_copies(workload, std::atof(argv[2]), std::atoi(argv[3])));
    return 0;
  }
  std::fputs("usage: workloads NAME SCALE THREADS\n", stderr);
  return 2;
}

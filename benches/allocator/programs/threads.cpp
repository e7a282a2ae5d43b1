// Workloads in which one thread releases what another allocated.
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "workload.hpp"

namespace {

class Semaphore {
public:
  explicit Semaphore(std::size_t permits) : permits(permits) {}

  void acquire() {
    std::unique_lock lock(mutex);
    available.wait(lock, [&] { return permits > 0; });
    --permits;
  }

  void release() {
    std::lock_guard lock(mutex);
    ++permits;
    available.notify_one();
  }

private:
  std::mutex mutex;
  std::condition_variable available;
  std::size_t permits;
};

}  // namespace

// Messages of 16 to 512 bytes cross a bounded queue, in batches so that the queue costs little.
Checksum producer_consumer(Job job) {
  std::vector<std::array<Block, 2048>> queue(16);
  Semaphore vacant(queue.size()), filled(0);
  const std::size_t batches = job.scaled(3000);
  Checksum sum = 0;
  std::thread consumer([&] {
    for (std::size_t batch = 0; batch < batches; ++batch) {
      filled.acquire();
      sum += release_all(queue[batch % queue.size()]);
      vacant.release();
    }
  });
  Random random(job.seed);
  for (std::size_t batch = 0; batch < batches; ++batch) {
    vacant.acquire();
    for (Block& message : queue[batch % queue.size()]) message = Block(random.size(16, 5), batch);
    filled.release();
  }
  consumer.join();
  return sum;
}

// Each thread inherits the blocks of the one before it, replaces many of them, and exits.
Checksum short_threads(Job job) {
  Random random(job.seed);
  std::vector<Block> blocks(5000);
  Checksum sum = 0;
  for (std::size_t generation = job.scaled(400); generation > 0; --generation) {
    std::thread([&] {
      Random own(random.below(1 << 30));
      sum += churn(blocks, own, 15'000, 16, 6);
    }).join();
  }
  return sum + release_all(blocks);
}

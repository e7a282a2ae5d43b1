// Workloads made of buffers.
#include <cstdlib>
#include <cstring>
#include <vector>

#include "workload.hpp"

namespace {

// Text that is appended to piece by piece, and grows by half when it is full.
class Buffer {
public:
  std::size_t size() const { return used; }

  void append(std::size_t count, unsigned char mark) {
    if (used + count > room) {
      room = (used + count) * 3 / 2;
      bytes = static_cast<unsigned char*>(std::realloc(bytes, room));
      if (!bytes) std::abort();
    }
    std::memset(bytes + used, mark, count);
    used += count;
  }

  Checksum release() {
    Checksum sum = 0;
    for (std::size_t offset = 0; offset < used; offset += 64 * KiB) sum += bytes[offset];
    std::free(bytes);
    *this = {};
    return sum;
  }

private:
  unsigned char* bytes = nullptr;
  std::size_t used = 0, room = 0;
};

Checksum churn_buffers(Job job, std::size_t live, std::size_t steps, std::size_t smallest, unsigned doublings) {
  Random random(job.seed);
  std::vector<Block> blocks(live);
  Checksum sum = churn(blocks, random, job.scaled(steps), smallest, doublings);
  return sum + release_all(blocks);
}

}  // namespace

// 2 to 256 KiB.
Checksum medium_blocks(Job job) { return churn_buffers(job, 1000, 600'000, 2 * KiB, 7); }

// 0.5 to 32 MiB.
Checksum large_blocks(Job job) { return churn_buffers(job, 20, 1000, 512 * KiB, 6); }

// Several buffers grow side by side, each to its own final size of 4 KiB to 16 MiB.
Checksum growing_realloc(Job job) {
  struct Growing {
    Buffer buffer;
    std::size_t final_size = 0;
  };
  Random random(job.seed);
  std::vector<Growing> growing(16);
  Checksum sum = 0;
  for (std::size_t step = job.scaled(40'000); step > 0; --step) {
    auto& [buffer, final_size] = growing[random.below(growing.size())];
    if (buffer.size() >= final_size) {
      sum += buffer.release();
      final_size = random.size(4 * KiB, 12);
    }
    buffer.append(16 + buffer.size() / 4, step);
  }
  for (Growing& each : growing) sum += each.buffer.release();
  return sum;
}

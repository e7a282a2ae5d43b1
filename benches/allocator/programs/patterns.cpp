// Less usual patterns, on which an allocator that is tuned to the usual ones tends to fall off a cliff.
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <thread>
#include <vector>

#include "workload.hpp"

// A scratch buffer of up to 1 MiB is taken for each small task, and hardly used.
Checksum scratch_buffers(Job job) {
  Random random(job.seed);
  Checksum sum = 0;
  for (std::size_t task = job.scaled(1'000'000); task > 0; --task) {
    auto* buffer = new volatile unsigned char[random.size(64 * KiB, 4)];
    buffer[0] = task;
    sum += buffer[0];
    delete[] buffer;
  }
  return sum;
}

// Blocks for vector units and direct I/O, as long as their alignment of 64 bytes to 64 KiB.
Checksum aligned_blocks(Job job) {
  Random random(job.seed);
  std::vector<unsigned char*> blocks(2000);
  Checksum sum = 0;
  for (std::size_t step = job.scaled(1'000'000); step > 0; --step) {
    unsigned char*& block = blocks[random.below(blocks.size())];
    if (block) sum += *block;
    std::free(block);
    std::size_t alignment = 64 << random.below(11);
    block = static_cast<unsigned char*>(std::aligned_alloc(alignment, alignment));
    *block = step;
  }
  for (unsigned char* block : blocks) std::free(block);
  return sum;
}

// Full buffers first, and then coroutine stacks of which only the top is used.
Checksum sparse_stacks(Job job) {
  constexpr std::size_t size = 1024 * KiB, used = 8 * KiB;
  std::vector<Block> buffers(64);
  for (Block& buffer : buffers) buffer = Block(size, 1);
  std::vector<unsigned char*> stacks(job.scaled(1000));
  for (auto& stack : stacks) std::memset((stack = new unsigned char[size]) + size - used, 2, used);
  Checksum sum = release_all(buffers);
  for (unsigned char* stack : stacks) {
    sum += stack[size - 1];
    delete[] stack;
  }
  return sum;
}

// A database's cache: each entry is a power of two and a small header.
Checksum page_cache(Job job) {
  Random random(job.seed);
  std::vector<Block> pages(40'000);
  Checksum sum = 0;
  for (std::size_t step = job.scaled(1'000'000); step > 0; --step) {
    Block& page = pages[random.below(pages.size())];
    sum += page.release();
    page = Block((KiB << random.below(3)) + 24, step);
  }
  return sum + release_all(pages);
}

// A long queue, released in the order in which it was allocated.
Checksum long_queue(Job job) {
  Random random(job.seed);
  std::deque<Block> queue(500'000);
  Checksum sum = 0;
  for (std::size_t step = job.scaled(8'000'000); step > 0; --step) {
    queue.emplace_back(random.size(16, 4), step);
    sum += queue.front().release();
    queue.pop_front();
  }
  return sum + release_all(queue);
}

// A service whose usual size of block changes every so often.
Checksum shifting_sizes(Job job) {
  Random random(job.seed);
  std::vector<Block> blocks(50'000);
  Checksum sum = 0;
  for (std::size_t phase = job.scaled(30); phase > 0; --phase)
    sum += churn(blocks, random, 75'000, 16 << phase * 3 % 8, 1);
  return sum + release_all(blocks);
}

// A thread for each small request.
Checksum tiny_threads(Job job) {
  Random random(job.seed);
  Checksum sum = 0;
  for (std::size_t request = job.scaled(3000); request > 0; --request) {
    std::thread([&] {
      std::array<Block, 100> blocks;
      sum += churn(blocks, random, 200, 8, 8);
      sum += release_all(blocks);
    }).join();
  }
  return sum;
}

// Every thread releases what any other thread put in a shared table.
Checksum shared_table(Job job) {
  static std::array<std::atomic<unsigned char*>, 4096> table;
  Random random(job.seed);
  Checksum sum = 0;
  for (std::size_t step = job.scaled(1'000'000); step > 0; --step) {
    auto* entry = new unsigned char[random.size(8, 6)];
    sum += *entry = step;
    delete[] table[random.below(table.size())].exchange(entry);
  }
  return sum;
}

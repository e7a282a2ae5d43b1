// What the allocation-bound workloads share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

constexpr std::size_t KiB = 1024;

// A workload reads back what it wrote to its blocks and returns the sum, which no allocator may change.
using Checksum = std::uint64_t;

// One thread's share of a run.
struct Job {
  double scale;
  std::uint64_t seed;

  std::size_t scaled(std::size_t count) const { return static_cast<std::size_t>(count * scale) + 1; }
};

// A generator that costs far less than an allocation, so that it does not hide one.
class Random {
public:
  explicit Random(std::uint64_t seed) : state(seed) {}

  std::size_t below(std::size_t bound) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 32) * bound >> 32;
  }

  // From `smallest` to `smallest << doublings`, each doubling as likely as the next, as in real programs.
  std::size_t size(std::size_t smallest, unsigned doublings) {
    std::size_t base = smallest << below(doublings);
    return base + below(base);
  }

private:
  std::uint64_t state;
};

// A block from operator new that is written once in every page, and so takes real memory.
class Block {
public:
  Block() = default;
  Block(std::size_t size, unsigned char mark) : bytes(static_cast<unsigned char*>(::operator new(size))), size(size) {
    for (std::size_t offset = 0; offset < size; offset += 4096) bytes[offset] = mark;
  }

  Checksum release() {
    if (!bytes) return 0;
    Checksum mark = bytes[0];
    ::operator delete(bytes, size);
    bytes = nullptr;
    return mark;
  }

private:
  unsigned char* bytes = nullptr;
  std::size_t size = 0;
};

template <class Blocks> Checksum release_all(Blocks& blocks) {
  Checksum sum = 0;
  for (Block& block : blocks) sum += block.release();
  return sum;
}

// Replaces random blocks with new ones of random sizes.
template <class Blocks>
Checksum churn(Blocks& blocks, Random& random, std::size_t steps, std::size_t smallest, unsigned doublings) {
  Checksum sum = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    Block& block = blocks[random.below(blocks.size())];
    sum += block.release();
    block = Block(random.size(smallest, doublings), step);
  }
  return sum;
}

Checksum bursts(Job job);
Checksum trees(Job job);
Checksum random_lifetimes(Job job);
Checksum containers(Job job);
Checksum aged_list(Job job);
Checksum producer_consumer(Job job);
Checksum short_threads(Job job);
Checksum medium_blocks(Job job);
Checksum large_blocks(Job job);
Checksum growing_realloc(Job job);

Checksum scratch_buffers(Job job);
Checksum aligned_blocks(Job job);
Checksum sparse_stacks(Job job);
Checksum page_cache(Job job);
Checksum long_queue(Job job);
Checksum shifting_sizes(Job job);
Checksum tiny_threads(Job job);
Checksum shared_table(Job job);

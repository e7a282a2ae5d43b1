// Known patterns of allocation, for the profiler to find.
#include "cases.hpp"
#include <cstdlib>
#include <list>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>
#include <utility>
#include <vector>

static void* blocks[200000];
static unsigned long long seed = 1;

static unsigned random_below(unsigned bound) {
  seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
  return (seed >> 33) % bound;
}

static void release(int from, int to) {
  for (int i = from; i < to; i++) std::free(blocks[i]);
}

static void in_threads(int count, void* (*work)(void*)) {
  pthread_t threads[8];
  for (int i = 0; i < count; i++) pthread_create(&threads[i], nullptr, work, &blocks[i * 10000]);
  for (int i = 0; i < count; i++) pthread_join(threads[i], nullptr);
}

static void counts() {
  for (int i = 0; i < 100; i++) blocks[i] = keep(std::malloc(1000));      // site: before
  release(0, 100);
  for (int i = 0; i < 300; i++) blocks[i] = keep(std::calloc(10, 1000));  // site: peak
  release(0, 300);
  for (int i = 0; i < 7; i++) blocks[i] = keep(new char[33]);             // site: after
  for (int size = 0; size < 600; size++) {
    void* block = keep(std::malloc(size));                                // site: every size
    std::memset(block, 0xff, malloc_usable_size(block));
    std::free(block);
  }
  void* aligned = keep(std::aligned_alloc(1 << 20, 1 << 20));             // site: aligned
  if (reinterpret_cast<unsigned long>(aligned) % (1 << 20)) std::abort();
  std::free(aligned);
  static volatile size_t too_much = -8;
  void* kept = keep(std::malloc(5));                                      // site: not resized
  if (keep(std::malloc(too_much)) || keep(std::realloc(keep(kept), too_much / 4))) std::abort();
  blocks[0] = kept;
}

static void orders() {
  for (int i = 0; i < 1000; i++) blocks[i] = keep(std::malloc(16));  // site: lifo
  for (int i = 1000; i-- > 0;) std::free(blocks[i]);
  for (int i = 0; i < 1000; i++) blocks[i] = keep(std::malloc(16));  // site: fifo
  release(0, 1000);
  for (int i = 0; i < 1000; i++) blocks[i] = keep(std::malloc(16));  // site: shuffled
  for (int i = 1; i < 1000; i++) std::swap(blocks[i], blocks[random_below(i + 1)]);
  release(0, 1000);
  for (int i = 0; i < 5000; i++) {
    if (i >= 50) std::free(blocks[i - 50]);
    blocks[i] = keep(std::malloc(16));                               // site: queue
  }
  for (int i = 0; i < 1000; i++) blocks[i] = keep(std::malloc(16));  // site: kept
  release(0, 2);
  for (int i = 0; i < 1000; i++) std::free(keep(std::malloc(16)));   // site: temporary
  in_threads(4, [](void* own) -> void* {
    void** stack = static_cast<void**>(own);
    for (int round = 0; round < 300; round++) {
      for (int i = 0; i < 100; i++) stack[i] = keep(std::malloc(16));  // site: stack per thread
      for (int i = 100; i-- > 0;) std::free(stack[i]);
    }
    return nullptr;
  });
}

static void lifetimes() {
  for (int i = 0; i < 10; i++) blocks[i] = keep(std::malloc(64));  // site: long
  usleep(20000);
  release(0, 10);
  in_threads(1, [](void*) -> void* {
    for (int i = 0; i < 500; i++) blocks[i] = keep(std::malloc(64));  // site: handed over
    return nullptr;
  });
  release(0, 500);
  void* buffer = nullptr;
  for (int i = 1; i <= 100; i++) buffer = keep(std::realloc(buffer, i * 1000));  // site: realloc
  std::free(buffer);
  std::memset(keep(std::malloc(64 << 20)), 1, 8 << 20);  // site: mostly untouched
}

static void steady() {
  for (int i = 0; i < 600000; i++) {
    void*& block = blocks[random_below(100)];
    std::free(block);
    block = keep(std::malloc(16 + random_below(200)));
  }
}

static void phases() {
  for (int i = 0; i < 200000; i++) blocks[i] = keep(std::malloc(32));
  for (int i = 0; i < 200000; i++) std::free(keep(std::malloc(3000)));
  for (int i = 0; i < 200000; i++) std::free(keep(std::malloc(200)));
  release(0, 200000);
}

struct Message {
  NOINLINE Message() : id(seed) {}
  long id;
};

static void advice() {
  for (int round = 0; round < 2000; round++) {
    std::vector<int> grown, reserved;
    reserved.reserve(100);  // site: reserved
    for (int i = 0; i < 100; i++) grown.push_back(i);  // site: grown
    keep(grown.data()), keep(reserved.data());
  }
  static Message* messages[64];
  for (int i = 0; i < 40000; i++) {
    Message*& message = messages[random_below(64)];
    delete message;
    message = new Message;  // site: churn
  }
  std::list<long> queue(10);
  for (int i = 0; i < 20000; i++) queue.pop_front(), queue.push_back(i);  // site: nodes
  for (int i = 0; i < 10000; i++) std::free(keep(std::malloc(4000)));  // site: scratch
  for (int i = 0; i < 80000; i++) blocks[i] = keep(std::malloc(24 + i % 40));  // site: batch
  release(0, 80000);
}

static void nothing_to_advise() {
  for (int i = 0; i < 50000; i++) blocks[i] = keep(new Message);
  for (int i = 0; i < 20; i++) delete keep(new Message);
}

// Sizes from far below to far above any sampling interval, in a strict rhythm.
static void rhythm() {
  for (int i = 0; i < 1000000; i++) {
    std::free(keep(std::malloc(24)));    // site: tiny
    std::free(keep(std::malloc(1000)));  // site: medium
    if (i % 1000 == 0) blocks[i / 1000] = keep(std::malloc(100000));  // site: large
  }
}

static void threads() {
  in_threads(8, [](void* own) -> void* {
    void** slots = static_cast<void**>(own);
    for (int i = 0; i < 50000; i++) {
      std::free(slots[i % 100]);
      slots[i % 100] = keep(std::malloc(40));  // site: shared
    }
    return nullptr;
  });
}

static void repeat() {
  for (long i = std::atol(arguments[2]); i > 0; i--) std::free(keep(std::malloc(16 + i % 500)));
}

// Each of the 2^depth paths is a stack of its own.
NOINLINE static void branch(int depth) {
  if (depth == 0) return std::free(keep(std::malloc(8)));
  branch(depth - 1);
  branch(depth - 1);
  keep(&depth);
}

int main(int, char** argv) {
  return run_case(argv, {{"counts", counts}, {"orders", orders}, {"lifetimes", lifetimes},
                         {"steady", steady}, {"phases", phases}, {"advice", advice},
                         {"nothing-to-advise", nothing_to_advise}, {"rhythm", rhythm},
                         {"threads", threads}, {"repeat", repeat},
                         {"stacks", [] { branch(std::atoi(arguments[2])); }}});
}

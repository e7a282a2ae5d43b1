// Threads come and go, trading blocks of every size through shared slots and checking each byte.
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

enum { THREADS = 6, GENERATIONS = 8, STEPS = 8000 };

// A block describes itself, so whoever takes it can check it.
struct block {
  uint32_t size;
  unsigned char mark, bytes[];
};

static struct block *shared[2048];

static size_t random_size(uint64_t *random) {
  static const size_t ceilings[] = {64, 64, 256, KiB, KiB, 8 * KiB, 64 * KiB};
  size_t ceiling = random_below(random, 2000) == 0 ? 6 * MiB : ceilings[random_below(random, COUNT(ceilings))];
  return sizeof(struct block) + random_below(random, random_below(random, 200) == 0 ? 512 * KiB : ceiling);
}

static struct block *stamp(struct block *block, size_t size, uint64_t *random) {
  REQUIRE(block && malloc_usable_size(block) >= size);
  memset(block, random_below(random, 256), size);
  block->size = size;
  return block;
}

static void check(const struct block *block, size_t size) {
  REQUIRE(holds(block->bytes, size - offsetof(struct block, bytes), block->mark));
}

static struct block *replace(struct block *old, uint64_t *random) {
  size_t size = random_size(random), way = random_below(random, 8);
  if (old) check(old, old->size);
  if (old && way == 0) {
    struct block *moved = realloc(old, size);
    check(moved, size < moved->size ? size : moved->size);
    return stamp(moved, size, random);
  }
  free(old);
  size_t alignment = (size_t)16 << random_below(random, 10);
  void *block = way == 1 ? calloc(size, 1) : way == 2 ? memalign(alignment, size) : malloc(size);
  REQUIRE(way != 1 || holds(block, size, 0));
  REQUIRE(way != 2 || is_aligned(block, alignment));
  return stamp(block, size, random);
}

static void *trade(void *seed) {
  uint64_t random = (uintptr_t)seed;
  struct block *own[256] = {0};
  for (size_t step = 0; step < STEPS; ++step) {
    struct block **slot = &own[random_below(&random, COUNT(own))];
    *slot = replace(*slot, &random);
    if (step % 3 == 0) *slot = __atomic_exchange_n(&shared[random_below(&random, COUNT(shared))], *slot, __ATOMIC_ACQ_REL);
    if (random_below(&random, STEPS) == 0) malloc_trim(0);
  }
  for (size_t i = 0; i < COUNT(own); ++i) free(replace(own[i], &random));
  return NULL;
}

static void *run_generations(void *first_seed) {
  for (uintptr_t generation = 0; generation < GENERATIONS; ++generation)
    on_thread(trade, (void *)((uintptr_t)first_seed + generation));
  return NULL;
}

CASE(blocks_keep_their_contents_while_threads_trade_them) {
  pthread_t threads[THREADS];
  for (uintptr_t i = 0; i < THREADS; ++i)
    REQUIRE(pthread_create(&threads[i], NULL, run_generations, (void *)(i * GENERATIONS)) == 0);
  for (size_t i = 0; i < THREADS; ++i) REQUIRE(pthread_join(threads[i], NULL) == 0);
  for (size_t i = 0; i < COUNT(shared); ++i) check(shared[i], shared[i]->size);
  REQUIRE_BELOW(status_bytes("VmHWM"), 256 * MiB);
}

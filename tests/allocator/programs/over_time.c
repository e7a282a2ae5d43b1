// Memory must not pile up, whatever the threads do, and must go back to the kernel.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"

// What docs/allocator.md lets an idle process keep, with room for its thread cache.
#define IDLE_CAP (64 * MiB)

struct node {
  struct node *next;
};

static void *build_list(size_t node_size, size_t bytes) {
  struct node *head = NULL;
  for (size_t built = 0; built < bytes; built += node_size) {
    struct node *node = filled(node_size, 1);
    node->next = head;
    head = node;
  }
  return head;
}

static void *free_list(void *list) {
  for (struct node *node = list, *next; node; node = next) {
    next = node->next;
    free(node);
  }
  return NULL;
}

static sem_t ready, taken;
static void *mailbox;

static void start(void *(*body)(void *), size_t threads) {
  sem_init(&ready, 0, 0);
  sem_init(&taken, 0, 0);
  for (pthread_t thread; threads > 0; --threads) REQUIRE(pthread_create(&thread, NULL, body, NULL) == 0);
}

// The process keeps making a few calls, as a working service does.
static void tick_over_for_a_second(void) {
  for (size_t tick = 0; tick < 100; ++tick) {
    exercise_heap(1);
    usleep(10000);
  }
}

static void *only_free(void *unused) {
  while (sem_wait(&ready) == 0) {
    free_list(mailbox);
    sem_post(&taken);
  }
  return unused;
}

CASE(a_thread_that_only_frees) {
  start(only_free, 1);
  for (size_t round = 0; round < 200; ++round) {
    mailbox = build_list(64 << round % 12, 2 * MiB);
    sem_post(&ready);
    sem_wait(&taken);
  }
  REQUIRE_BELOW(status_bytes("VmHWM"), 48 * MiB);
}

static void *produce_then_idle(void *unused) {
  sem_wait(&taken);
  mailbox = build_list(200, 32 * MiB);
  sem_post(&ready);
  pause();
  return unused;
}

CASE(producers_that_go_idle) {
  enum { PRODUCERS = 10 };
  start(produce_then_idle, PRODUCERS);
  for (size_t producer = 0; producer < PRODUCERS; ++producer) {
    sem_post(&taken);
    sem_wait(&ready);
    free_list(mailbox);
  }
  REQUIRE_BELOW(status_bytes("VmHWM"), 112 * MiB);
}

static void *leave_one_block(void *previous) {
  free_list(build_list(48, 32 * KiB));
  struct node *kept = filled(48, 1);
  kept->next = previous;
  return kept;
}

CASE(thousands_of_short_threads) {
  void *kept = NULL;
  for (size_t thread = 0; thread < 3000; ++thread) kept = on_thread(leave_one_block, kept);
  REQUIRE_BELOW(status_bytes("VmHWM"), 12 * MiB);
}

static void *work_then_idle(void *unused) {
  sem_wait(&taken);
  for (size_t size = 16; size <= 256 * KiB; size *= 4) free_list(build_list(size, 512 * KiB));
  sem_post(&ready);
  pause();
  return unused;
}

CASE(hundreds_of_idle_threads) {
  enum { THREADS = 200 };
  start(work_then_idle, THREADS);
  for (size_t thread = 0; thread < THREADS; ++thread) {
    sem_post(&taken);
    sem_wait(&ready);
  }
  REQUIRE_BELOW(resident_bytes(), THREADS * 512 * KiB);
}

CASE(memory_falls_within_a_second_of_a_big_release) {
  for (size_t size = 100; size < MiB; size *= 5000) {
    void *list = build_list(size, 150 * MiB);
    REQUIRE_BELOW(150 * MiB, resident_bytes());
    free_list(list);
    tick_over_for_a_second();
    REQUIRE_BELOW(resident_bytes(), 24 * MiB);
  }
}

CASE(one_size_s_memory_serves_the_next) {
  static const size_t phases[] = {32, 4096, 256, MiB, 64, 64 * KiB};
  for (size_t phase = 0; phase < COUNT(phases); ++phase) free_list(build_list(phases[phase], 64 * MiB));
  REQUIRE_BELOW(status_bytes("VmHWM"), 88 * MiB);
}

CASE(an_idle_process_keeps_no_more_than_the_cap) {
  for (size_t size = 1000; size < 64 * MiB; size *= 150) {
    free_list(build_list(size, 300 * MiB));
    REQUIRE_BELOW(resident_bytes(), IDLE_CAP + 8 * MiB);
  }
}

CASE(realloc_leaves_untouched_pages_untouched) {
  char *blocks[4];
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    REQUIRE((blocks[i] = calloc(32, MiB)));
    blocks[i][i * MiB + 4095] = blocks[i][32 * MiB - 1] = 1;
  }
  // Where a block moves to, another has left its bytes.
  free(filled(4 * MiB, 2));
  for (size_t size = 64 * MiB; size <= 128 * MiB; size *= 2) {
    for (size_t i = 0; i < COUNT(blocks); ++i) REQUIRE((blocks[i] = realloc(blocks[i], size)));
    REQUIRE_BELOW(resident_bytes(), 16 * MiB);
  }
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    REQUIRE(blocks[i][i * MiB + 4095]-- == 1 && blocks[i][32 * MiB - 1]-- == 1);
    REQUIRE(holds(blocks[i], 32 * MiB, 0));
  }
}

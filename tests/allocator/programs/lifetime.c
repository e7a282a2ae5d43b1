// Allocation at the very start and the very end of processes and threads.
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

static void *first_block;

static void before_any_constructor(void) {
  // Setting a key past the 32nd makes glibc allocate, so the allocator's own key will re-enter it.
  for (pthread_key_t spare = 0; spare < 40;) REQUIRE(pthread_key_create(&spare, NULL) == 0);
  first_block = filled(100, 5);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = before_any_constructor;

CASE(allocation_before_any_constructor) {
  REQUIRE(!is_from_glibc(first_block));
  void *grown = realloc(first_block, 5000);
  REQUIRE(holds(grown, 100, 5));
  free(grown);
}

static void *last_block;

__attribute__((destructor)) static void after_main(void) {
  if (!last_block) return;
  exercise_heap(10);
  REQUIRE(holds(last_block, 100, 6));
  free(last_block);
  last_block = filled(100, 6);
}

CASE(allocation_after_main) {
  last_block = filled(100, 6);
  atexit(after_main);
}

static pthread_key_t key;
static size_t destructor_calls;

// It sets the key again, so the last call comes after every destructor of the allocator's own.
static void at_thread_exit(void *block) {
  ++destructor_calls;
  exercise_heap(1);
  REQUIRE(holds(block, 200, 7));
  pthread_setspecific(key, block);
}

static void *set_key(void *block) {
  pthread_setspecific(key, block);
  // glibc frees this message after all destructors have run.
  return strerror(-1);
}

CASE(allocation_in_thread_exit_destructors) {
  enum { THREADS = 1000 };
  REQUIRE(pthread_key_create(&key, at_thread_exit) == 0);
  void *block = filled(200, 7);
  for (size_t thread = 0; thread < THREADS; ++thread) on_thread(set_key, block);
  REQUIRE(destructor_calls == THREADS * PTHREAD_DESTRUCTOR_ITERATIONS);
  REQUIRE_BELOW(resident_bytes(), 24 * MiB);
}

static void *allocate(void *unused) {
  exercise_heap(3);
  free(filled(40 * MiB, 1));
  return unused;
}

CASE(threads_with_the_smallest_stack) {
  pthread_attr_t attributes;
  pthread_t thread;
  REQUIRE(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
  REQUIRE(pthread_create(&thread, &attributes, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void *outlive_main(void *block) {
  REQUIRE(pthread_join(*(pthread_t *)block, NULL) == 0);
  free(block);
  return allocate(NULL);
}

CASE(the_main_thread_may_exit_first) {
  pthread_t *main_thread = filled(sizeof *main_thread, 0), other;
  *main_thread = pthread_self();
  REQUIRE(pthread_create(&other, NULL, outlive_main, main_thread) == 0);
  pthread_exit(NULL);
}

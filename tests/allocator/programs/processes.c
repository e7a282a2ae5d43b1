// fork and its relatives, while other threads allocate.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"

enum { CHILDREN = 25 };

static void *passed_on;

static void *allocate_once(void *unused) {
  exercise_heap(1);
  free(filled(3 * MiB, 1));
  free(__atomic_exchange_n(&passed_on, filled(48, 1), __ATOMIC_ACQ_REL));
  return unused;
}

static void *allocate_for_ever(void *unused) {
  for (;;) allocate_once(unused);
  return NULL;
}

static void *start_threads_for_ever(void *unused) {
  for (;;) on_thread(allocate_once, unused);
  return NULL;
}

// getline allocates while it holds its stream's lock, which fflush(NULL) waits for while it holds the list
// of streams, which fork takes after the fork handlers have run.
static void *read_lines_for_ever(void *stream) {
  for (;;) {
    char *line = NULL;
    size_t room = 0;
    rewind(stream);
    REQUIRE(getline(&line, &room, stream) > 0);
    free(line);
    malloc_trim(0);
  }
  return NULL;
}

static void *flush_streams_for_ever(void *unused) {
  for (;;) fflush(NULL);
  return unused;
}

static void in_background(void *(*body)(void *), void *argument) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
}

static void fork_children(void) {
  for (int child = 0; child < CHILDREN; ++child) {
    void *inherited = filled(100, child);
    pid_t pid = fork();
    if (pid == 0) {
      REQUIRE(holds(inherited, 100, child));
      free(inherited);
      allocate_once(NULL);
      on_thread(allocate_once, NULL);
      _exit(0);
    }
    require_child_succeeds(pid);
    free(inherited);
  }
}

CASE(fork_while_threads_allocate) {
  in_background(allocate_for_ever, NULL);
  in_background(start_threads_for_ever, NULL);
  fork_children();
}

CASE(fork_while_a_thread_allocates_under_a_stdio_lock) {
  static char long_line[2 * MiB];
  FILE *stream = tmpfile();
  REQUIRE(stream && fwrite(memset(long_line, 'x', sizeof long_line), sizeof long_line, 1, stream) == 1);
  in_background(read_lines_for_ever, stream);
  in_background(flush_streams_for_ever, NULL);
  fork_children();
}

static bool handlers_allocate;

static void fork_handler(void) {
  if (handlers_allocate) allocate_once(NULL);
}

// Registered before any library's constructor has run, these are the innermost handlers.
static void register_handlers(void) { pthread_atfork(fork_handler, fork_handler, fork_handler); }
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_handlers;

CASE(fork_handlers_may_allocate) {
  handlers_allocate = true;
  register_handlers();
  in_background(allocate_for_ever, NULL);
  fork_children();
}

CASE(a_new_program_starts_on_the_same_allocator) { exercise_heap(1); }

CASE(vfork_spawn_and_exec) {
  char *arguments[] = {"child", "a_new_program_starts_on_the_same_allocator", NULL};
  in_background(allocate_for_ever, NULL);
  pid_t pid;
  REQUIRE(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
  require_child_succeeds(pid);
  if ((pid = vfork()) == 0) {
    execv("/proc/self/exe", arguments);
    _exit(1);
  }
  require_child_succeeds(pid);
  exercise_heap(1);
  REQUIRE(execv("/proc/self/exe", arguments) == 0);
}

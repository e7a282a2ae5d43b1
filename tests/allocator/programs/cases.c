#include "cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
  const char *name;
  void (*run)(void);
} cases[64];
static size_t case_count;

void add_case(const char *name, void (*run)(void)) {
  REQUIRE(case_count < COUNT(cases));
  cases[case_count].name = name;
  cases[case_count++].run = run;
}

void fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
  _exit(1);
}

void require_below(const char *file, int line, const char *name, long long value, long long bound) {
  if (value < bound) return;
  char condition[256];
  snprintf(condition, sizeof condition, "%s, which is %lld, is below %lld", name, value, bound);
  fail(file, line, condition);
}

void *opaque(const void *pointer) { return (void *)pointer; }
size_t opaque_size(size_t size) { return size; }

void *filled(size_t size, int mark) {
  void *block = malloc(size);
  REQUIRE(block);
  return memset(block, mark, size);
}

bool holds(const void *block, size_t size, int mark) {
  const unsigned char *bytes = block;
  return size == 0 || (bytes[0] == (unsigned char)mark && memcmp(bytes, bytes + 1, size - 1) == 0);
}

bool is_aligned(const void *block, size_t alignment) { return (uintptr_t)block % alignment == 0; }

bool is_from_glibc(const void *block) {
  uintptr_t below_break = (uintptr_t)sbrk(0) - (uintptr_t)block;
  return below_break < 16 * MiB;
}

size_t random_below(uint64_t *state, size_t bound) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return (*state >> 32) * bound >> 32;
}

void exercise_heap(size_t rounds) {
  static const size_t sizes[] = {1, 16, 24, 100, 1000, 5000, 40 * KiB, 300 * KiB};
  for (size_t round = 0; round < rounds; ++round) {
    void *blocks[COUNT(sizes)];
    for (size_t i = 0; i < COUNT(sizes); ++i) blocks[i] = filled(sizes[i], round + i);
    for (size_t i = 0; i < COUNT(sizes); ++i) {
      REQUIRE(holds(blocks[i], sizes[i], round + i));
      free(blocks[i]);
    }
  }
}

void *on_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  void *result;
  REQUIRE(pthread_create(&thread, NULL, body, argument) == 0 && pthread_join(thread, &result) == 0);
  return result;
}

void require_child_succeeds(int pid) {
  int status;
  REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

// Reads without allocating, so that looking at the heap does not change it.
long long status_bytes(const char *field) {
  char text[4096] = "";
  int file = open("/proc/self/status", O_RDONLY);
  REQUIRE(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  const char *line = strstr(text, field);
  REQUIRE(line);
  return atoll(line + strlen(field) + 1) * KiB;
}

long long resident_bytes(void) { return status_bytes("VmRSS"); }

int main(int argc, char **argv) {
  for (size_t i = 0; i < case_count; ++i) {
    if (argc == 1) {
      puts(cases[i].name);
    } else if (strcmp(argv[1], cases[i].name) == 0) {
      // A case that passed on glibc's heap would prove nothing.
      void *probe = filled(24, 0);
      REQUIRE(!is_from_glibc(probe));
      free(probe);
      cases[i].run();
      return 0;
    }
  }
  return argc == 1 ? 0 : 2;
}

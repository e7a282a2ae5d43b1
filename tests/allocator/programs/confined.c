// Limits and settings of the machine that an allocator has to live with.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cases.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define LIMIT (128 * MiB)

static void use_most_of_the_limit(int resource) {
  REQUIRE(setrlimit(resource, &(struct rlimit){LIMIT, LIMIT}) == 0);
  static const size_t sizes[] = {256, MiB, 96 * MiB, 20000};
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    size_t granted = 0;
    void **list = NULL;
    for (void **block; (block = malloc(sizes[i])); list = block, granted += sizes[i]) *block = list;
    REQUIRE(errno == ENOMEM);
    REQUIRE_BELOW(LIMIT * 7 / 10, granted);
    for (void **next; list; list = next) {
      next = *list;
      free(list);
    }
  }
}

CASE(most_of_an_address_space_limit_is_usable) { use_most_of_the_limit(RLIMIT_AS); }

CASE(most_of_a_data_limit_is_usable) { use_most_of_the_limit(RLIMIT_DATA); }

// Strict overcommit charges for all private writable memory, touched or not, and VmData is that sum.
CASE(little_more_than_the_heap_is_committed) {
  REQUIRE_BELOW(status_bytes("VmData"), 16 * MiB);
  for (size_t block = 0; block < 100 * KiB; ++block) opaque(malloc(KiB));
  REQUIRE_BELOW(status_bytes("VmData"), 160 * MiB);
}

struct mapping {
  char *start, *end;
  bool is_file, is_written, is_dumped;
};

static bool next_mapping(FILE *smaps, struct mapping *mapping) {
  for (char line[4096]; fgets(line, sizeof line, smaps);) {
    void *start, *end;
    unsigned long number;
    if (sscanf(line, "%p-%p %*s %*s %*s %lu", &start, &end, &number) == 3)
      *mapping = (struct mapping){.start = start, .end = end, .is_file = number != 0};
    if (sscanf(line, "Anonymous: %lu", &number) == 1) mapping->is_written = number != 0;
    if (strncmp(line, "VmFlags:", 8) == 0) {
      mapping->is_dumped = !strstr(line, " dd");
      return true;
    }
  }
  return false;
}

// The kernel dumps every mapping that was written to, whole, unless it is marked to be left out.
CASE(a_core_dump_is_about_the_size_of_the_heap) {
  char *block = NULL;
  for (size_t i = 0; i < 40 * KiB; ++i) block = filled(KiB, 1);
  size_t dumped = 0;
  bool holds_the_heap = false;
  FILE *smaps = fopen("/proc/self/smaps", "r");
  for (struct mapping mapping = {0}; next_mapping(smaps, &mapping);) {
    if (!mapping.is_written || !mapping.is_dumped) continue;
    dumped += mapping.end - mapping.start;
    holds_the_heap |= mapping.start <= block && block < mapping.end;
  }
  REQUIRE(holds_the_heap);
  REQUIRE_BELOW(dumped, 80 * MiB);
}

// MADV_COLLAPSE does to a mapping what the setting `always` would do, and respects the same opt-out.
CASE(a_small_process_stays_small_with_huge_pages_always) {
  exercise_heap(1);
  long long before = resident_bytes();
  FILE *smaps = fopen("/proc/self/smaps", "r");
  for (struct mapping mapping = {0}; next_mapping(smaps, &mapping);)
    if (!mapping.is_file && mapping.is_written) madvise(mapping.start, mapping.end - mapping.start, MADV_COLLAPSE);
  REQUIRE_BELOW(resident_bytes() - before, MiB);
}

CASE(a_large_heap_works_with_huge_pages_never) {
  REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
  for (size_t block = 0; block < 64 * KiB; ++block) filled(KiB, 1);
  REQUIRE(holds(filled(64 * MiB, 2), 64 * MiB, 2));
  REQUIRE_BELOW(resident_bytes(), 144 * MiB);
}

CASE(calloc_is_zero_after_a_purge) {
  free(filled(12 * MiB, 1));
  REQUIRE(holds(calloc(12, MiB), 12 * MiB, 0));
}

// glibc unmaps these, whatever the program has done to their pages.
CASE(a_block_of_whole_pages_is_freed_with_its_guard_and_advice) {
  exercise_heap(100);
  for (size_t size = 128 * KiB; size <= 8 * MiB; size *= 8) {
    char *stack = aligned_alloc(4096, size);
    REQUIRE(mprotect(stack, 4096, PROT_NONE) == 0 && madvise(stack, size / 2, MADV_DONTFORK) == 0);
    REQUIRE(madvise(stack + size / 2, size / 2, MADV_WIPEONFORK) == 0);
    free(stack);
    void *next = memset(opaque(aligned_alloc(4096, size)), 5, size);
    pid_t child = fork();
    if (child == 0) _exit(!holds(next, size, 5));
    require_child_succeeds(child);
  }
}

CASE(a_block_that_realloc_leaves_in_place_keeps_its_advice) {
  char *secret = memset(opaque(aligned_alloc(4096, MiB)), 5, MiB);
  REQUIRE(madvise(secret, MiB, MADV_WIPEONFORK) == 0);
  char *kept = opaque(realloc(opaque(secret), MiB / 2));
  pid_t child = fork();
  if (child == 0) _exit(!holds(kept, MiB / 2, 0));
  require_child_succeeds(child);
}

// Which of the heap's own needs is refused first depends on the limit.
CASE(freed_memory_serves_once_the_limit_is_reached) {
  static const size_t funds[] = {MiB, 7000 * KiB};
  for (size_t round = 0; round < 48; ++round) {
    pid_t child = fork();
    if (child == 0) {
      exercise_heap(10);
      size_t size = funds[round % 2], limit = status_bytes("VmSize") + (16 + round) * MiB, served = 0;
      void *fund = filled(size, 1);
      REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
      while (opaque(malloc(32))) continue;
      free(fund);
      while (opaque(malloc(32))) served += 32;
      REQUIRE_BELOW(size / 2, served);
      _exit(0);
    }
    require_child_succeeds(child);
  }
}

// What C and glibc promise of malloc and its relatives.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "cases.h"

__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

static const size_t sizes[] = {1, 8, 24, 100, 1000, 4096, 20000, 300 * KiB, 3 * MiB, 40 * MiB};

#define REQUIRE_REFUSED(call) REQUIRE((errno = 0, !opaque(call) && errno == ENOMEM))

CASE(zero_bytes_give_distinct_blocks) {
  void *blocks[] = {malloc(0), malloc(0), calloc(0, 9), calloc(9, 0), realloc(NULL, 0), aligned_alloc(64, 0)};
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    REQUIRE(blocks[i]);
    for (size_t j = 0; j < i; ++j) REQUIRE(opaque(blocks[i]) != blocks[j]);
  }
  for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
}

CASE(neighbours_are_aligned_and_usable_to_their_end) {
  for (size_t size = 1; size < 2 * MiB; size += 1 + size / 64) {
    void *blocks[3];
    for (size_t i = 0; i < COUNT(blocks); ++i) {
      blocks[i] = malloc(size);
      REQUIRE(is_aligned(blocks[i], size >= 16 ? 16 : size >= 8 ? 8 : 1) && malloc_usable_size(blocks[i]) >= size);
      memset(blocks[i], i + 1, malloc_usable_size(blocks[i]));
    }
    for (size_t i = 0; i < COUNT(blocks); ++i) {
      REQUIRE(holds(blocks[i], malloc_usable_size(blocks[i]), i + 1));
      free(blocks[i]);
    }
  }
  REQUIRE(malloc_usable_size(NULL) == 0);
}

CASE(every_power_of_two_is_an_alignment) {
  for (size_t alignment = sizeof(void *); alignment <= 256 * MiB; alignment *= 2) {
    for (size_t size = 1; size < MiB; size *= 7) {
      void *blocks[] = {aligned_alloc(alignment, size), memalign(alignment, size), NULL};
      REQUIRE(posix_memalign(&blocks[2], alignment, size) == 0);
      for (size_t i = 0; i < COUNT(blocks); ++i) {
        REQUIRE(blocks[i] && is_aligned(blocks[i], alignment) && malloc_usable_size(blocks[i]) >= size);
        memset(blocks[i], i + 1, size);
      }
      for (size_t i = 0; i < COUNT(blocks); ++i) {
        void *grown = realloc(blocks[i], size * 2);
        REQUIRE(holds(grown, size, i + 1));
        free(grown);
      }
    }
  }
}

CASE(odd_alignments_are_treated_as_glibc_treats_them) {
  void *untouched = &untouched;
  static const size_t invalid[] = {0, 1, 4, 24, 100};
  for (size_t i = 0; i < COUNT(invalid); ++i) REQUIRE(posix_memalign(&untouched, invalid[i], 8) == EINVAL);
  REQUIRE(untouched == &untouched);
  REQUIRE(is_aligned(memalign(opaque_size(100), 8), 128) && memalign(opaque_size(0), 8));
  REQUIRE(!memalign(opaque_size(SIZE_MAX), 8) && errno == EINVAL);
}

CASE(valloc_and_pvalloc_give_pages) {
  void *start = valloc(1), *whole = pvalloc(4097);
  REQUIRE(start && is_aligned(start, 4096));
  REQUIRE(is_aligned(whole, 4096) && malloc_usable_size(whole) >= 8192);
}

CASE(calloc_clears_reused_memory) {
  for (size_t round = 0; round < 3; ++round) {
    for (size_t i = 0; i < COUNT(sizes); ++i) {
      free(filled(sizes[i], 0xff));
      void *block = calloc(sizes[i], 1);
      REQUIRE(holds(block, sizes[i], 0));
      free(memset(block, 0xff, sizes[i]));
    }
    malloc_trim(0);
  }
}

CASE(calloc_clears_memory_that_could_not_be_returned) {
  void *locked = filled(MiB, 0xff);
  REQUIRE(mlock(locked, 32 * KiB) == 0);
  free(locked);
  malloc_trim(0);
  for (size_t i = 0; i < 8; ++i) REQUIRE(holds(calloc(MiB, 1), MiB, 0));
}

CASE(impossible_sizes_fail_and_keep_the_block) {
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    void *block = filled(sizes[i], 7), *aligned;
    for (size_t short_of_all = 0; short_of_all < SIZE_MAX / 2; short_of_all = short_of_all * 2 + 1) {
      size_t size = opaque_size(SIZE_MAX - short_of_all);
      REQUIRE_REFUSED(malloc(size));
      REQUIRE_REFUSED(calloc(size, 1));
      REQUIRE_REFUSED(realloc(opaque(block), size));
      REQUIRE_REFUSED(memalign(MiB, size));
      REQUIRE_REFUSED(valloc(size));
      REQUIRE_REFUSED(pvalloc(size));
      REQUIRE(posix_memalign(&aligned, 64, size) == ENOMEM);
    }
    size_t wraps_to_two = opaque_size(SIZE_MAX / 2 + 2);
    REQUIRE_REFUSED(calloc(wraps_to_two, 2));
    REQUIRE_REFUSED(reallocarray(opaque(block), wraps_to_two, 2));
    REQUIRE_REFUSED(memalign(opaque_size(SIZE_MAX / 2 + 1), 1));
    REQUIRE(holds(block, sizes[i], 7));
    free(block);
  }
}

CASE(far_more_than_the_machine_has_is_refused) {
  struct sysinfo machine;
  REQUIRE(sysinfo(&machine) == 0);
  size_t size = (machine.totalram + machine.totalswap) * machine.mem_unit * 4;
  // glibc asks the kernel for just this, which only a machine set to overcommit without limit grants.
  if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) return;
  REQUIRE_REFUSED(malloc(size));
  REQUIRE_REFUSED(calloc(size, 1));
  REQUIRE_REFUSED(memalign(64 * MiB, size));
  for (size_t i = 0; i < COUNT(sizes); ++i) REQUIRE_REFUSED(realloc(filled(sizes[i], 1), size));
}

CASE(realloc_keeps_the_contents_between_any_two_sizes) {
  for (size_t from = 0; from < COUNT(sizes); ++from) {
    for (size_t to = 0; to < COUNT(sizes); ++to) {
      void *block = reallocarray(filled(sizes[from], to), sizes[to], 1);
      REQUIRE(holds(block, sizes[from < to ? from : to], to) && malloc_usable_size(block) >= sizes[to]);
      free(memset(block, 0xff, sizes[to]));
    }
  }
}

CASE(every_way_to_release_frees_the_block) {
  // C23. Older headers lack them, and a preloaded program finds them only at run time.
  void (*release_sized)(void *, size_t) = free_sized ? free_sized : dlsym(RTLD_DEFAULT, "free_sized");
  void (*release_aligned)(void *, size_t, size_t) =
      free_aligned_sized ? free_aligned_sized : dlsym(RTLD_DEFAULT, "free_aligned_sized");
  REQUIRE(release_sized && release_aligned);
  for (size_t round = 0; round < 2000; ++round) {
    REQUIRE(realloc(filled(64 * KiB, 1), opaque_size(0)) == NULL);
    release_sized(filled(64 * KiB, 1), 64 * KiB);
    release_aligned(memset(aligned_alloc(256, 64 * KiB), 1, 64 * KiB), 256, 64 * KiB);
  }
  free(opaque(NULL));
  release_sized(NULL, 8);
  REQUIRE_BELOW(resident_bytes(), 32 * MiB);
}

CASE(free_keeps_errno) {
  for (size_t i = 0; i < COUNT(sizes); ++i) {
    void *block = filled(sizes[i], 1);
    // The kernel refuses to take back locked pages, which is an error for free to hide.
    mlock(block, 1);
    errno = EDOM;
    free(block);
    REQUIRE(errno == EDOM);
  }
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static size_t in_use(void) {
  struct mallinfo2 wide = mallinfo2();
  struct mallinfo narrow = mallinfo();
  REQUIRE((size_t)narrow.uordblks == wide.uordblks && (size_t)narrow.hblkhd == wide.hblkhd);
  REQUIRE(wide.arena >= wide.uordblks);
  return wide.uordblks + wide.hblkhd;
}

CASE(mallinfo_follows_the_heap) {
  static void *blocks[40 * MiB / 100];
  for (size_t size = 100; size <= 10 * MiB; size *= 40) {
    size_t count = 40 * MiB / size, before = in_use();
    for (size_t i = 0; i < count; ++i) blocks[i] = malloc(size);
    REQUIRE_BELOW(count * size - MiB, in_use() - before);
    REQUIRE_BELOW(in_use() - before, count * size * 5 / 4);
    for (size_t i = 0; i < count; ++i) free(blocks[i]);
    REQUIRE_BELOW(in_use(), before + 2 * MiB);
  }
}

CASE(malloc_trim_returns_free_memory_at_once) {
  static void *blocks[20000];
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = filled(1000, 1);
  for (size_t i = 0; i < COUNT(blocks); ++i) free(blocks[i]);
  malloc_trim(0);
  REQUIRE_BELOW(resident_bytes(), 8 * MiB);
}

CASE(mallopt_accepts_glibc_s_parameters) {
  REQUIRE(mallopt(M_ARENA_MAX, 1) == 1 && mallopt(M_MMAP_THRESHOLD, 64 * KiB) == 1);
  REQUIRE(mallopt(M_TRIM_THRESHOLD, 128 * KiB) == 1);
  exercise_heap(10);
}

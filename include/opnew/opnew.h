/* opnew's C interface. Link with -lopnew. C++ code wants <opnew/opnew.hpp>, which is built on this. */
#ifndef OPNEW_OPNEW_H
#define OPNEW_OPNEW_H

#include <stddef.h>

/* Names that inlined code depends on carry the version of the layout that it assumes, so a header
   and a library that disagree fail to link. */
#define OPNEW_LAYOUT "_layout_1"

#ifdef __cplusplus
#define OPNEW_NOEXCEPT noexcept
extern "C" {
#else
#define OPNEW_NOEXCEPT
#endif

#pragma GCC visibility push(default)

/* The process's heap. A block counts its usable size. */
struct opnew_stats {
  size_t live_bytes;        /* in the program's blocks, and in the pages of separate heaps */
  size_t cached_bytes;      /* in free blocks that threads have cached */
  size_t fragmented_bytes;  /* in free blocks that share a slab with live ones */
  size_t retained_bytes;    /* in free pages that are still resident */
  size_t mapped_bytes;      /* all of the above, and free pages that are not resident */
  size_t own_mapping_bytes; /* the part of live_bytes in blocks of 256 MiB or more */
};

/* Needs no option. Exact unless other threads allocate meanwhile. */
void opnew_get_stats(struct opnew_stats *stats) OPNEW_NOEXCEPT;

/* Returns all free pages to the kernel, and says how many bytes that was. */
size_t opnew_purge(void) OPNEW_NOEXCEPT;

/* Whether opnew served this live block. */
int opnew_owns(const void *block) OPNEW_NOEXCEPT;

/* Every call below that allocates runs the C++ new_handler while memory is short, and then does
   one of these. It does so at once if `align` is no power of two. C code passes OPNEW_OR_NULL. */
enum opnew_on_failure { OPNEW_OR_THROW, OPNEW_OR_NULL };

/* A block of the process's heap. Release it with the same alignment, and its size or SIZE_MAX. */
void *opnew_allocate(size_t size, size_t align, enum opnew_on_failure on_failure);
void opnew_deallocate(void *block, size_t size, size_t align) OPNEW_NOEXCEPT;
/* Overwrites the whole block with zeros first. */
void opnew_deallocate_wiped(void *block, size_t size, size_t align) OPNEW_NOEXCEPT;

struct opnew_usage {
  size_t used_bytes;     /* in objects, with their padding */
  size_t reserved_bytes; /* in the memory that holds them */
};

/* An arena, for one thread at a time. All zero is an empty one. A caller may take bytes from
   `next` upward, as long as `next` stays below `end`. */
struct opnew_arena {
  char *next, *end;
  struct opnew_arena_state *state;
};

void *opnew_arena_allocate(struct opnew_arena *arena, size_t size, size_t align,
                           enum opnew_on_failure on_failure)
    __asm__("opnew_arena_allocate" OPNEW_LAYOUT);

struct opnew_finisher {
  void (*finish)(void *objects, size_t count); /* must not throw */
  void *objects;
  size_t count;
};

/* Has the next reset make this call, before those that were asked for earlier. It fails like an
   allocation if there is no memory to note it. */
void *opnew_arena_defer(struct opnew_arena *arena, const struct opnew_finisher *finisher,
                        enum opnew_on_failure on_failure);

/* Ends all objects. Reset keeps the memory for the next ones; destroy gives it back. Both leave
   an empty arena. */
void opnew_arena_reset(struct opnew_arena *arena) OPNEW_NOEXCEPT;
void opnew_arena_destroy(struct opnew_arena *arena) OPNEW_NOEXCEPT;
struct opnew_usage opnew_arena_usage(const struct opnew_arena *arena) OPNEW_NOEXCEPT;

/* A separate heap, for any threads. Release a block with opnew_deallocate, free or delete. */
struct opnew_heap;

struct opnew_heap *opnew_heap_create(enum opnew_on_failure on_failure);
void *opnew_heap_allocate(struct opnew_heap *heap, size_t size, size_t align,
                          enum opnew_on_failure on_failure);

/* Both release all of its blocks. No other thread may be using the heap or any of them. */
void opnew_heap_reset(struct opnew_heap *heap) OPNEW_NOEXCEPT;
void opnew_heap_destroy(struct opnew_heap *heap) OPNEW_NOEXCEPT;
struct opnew_usage opnew_heap_usage(const struct opnew_heap *heap) OPNEW_NOEXCEPT;

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

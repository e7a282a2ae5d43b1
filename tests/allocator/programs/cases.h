// A test program is a list of cases. Its argument names the one to run; without one it lists them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

#define CASE(name)                                                                    \
  static void name(void);                                                             \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); } \
  static void name(void)

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define REQUIRE_BELOW(value, bound) require_below(__FILE__, __LINE__, #value, (value), (bound))

void add_case(const char *name, void (*run)(void));
__attribute__((noreturn)) void fail(const char *file, int line, const char *condition);
void require_below(const char *file, int line, const char *name, long long value, long long bound);

// These hide a value from the compiler, which would otherwise remove the allocation or fold the check.
void *opaque(const void *pointer);
size_t opaque_size(size_t size);

// A new block from malloc with every byte set to `mark`.
void *filled(size_t size, int mark);
bool holds(const void *block, size_t size, int mark);
bool is_aligned(const void *block, size_t alignment);
// Whether the block lies below the program break, where glibc keeps the main thread's small blocks.
bool is_from_glibc(const void *block);
// Allocates, checks and frees `rounds` blocks of every kind of size.
void exercise_heap(size_t rounds);
size_t random_below(uint64_t *state, size_t bound);

// Runs `body` on a thread of its own and gives its result.
void *on_thread(void *(*body)(void *), void *argument);
void require_child_succeeds(int pid);
// A line of /proc/self/status, such as "VmData", in bytes.
long long status_bytes(const char *field);
long long resident_bytes(void);

#ifdef __cplusplus
}
#endif

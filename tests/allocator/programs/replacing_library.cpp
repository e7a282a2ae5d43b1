// The program's own operators and exception storage, in one of its libraries (-DLIBRARY), and the program.
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>

#include "cases.h"

extern std::size_t live_bytes, live_exceptions, size_given;
void* new_in_library();

#ifdef LIBRARY
std::size_t live_bytes, live_exceptions, size_given;

// The header makes the block unfit for any delete but this one.
void* operator new(std::size_t size) {
  auto* header = static_cast<std::size_t*>(std::malloc(size + 16));
  live_bytes += *header = size;
  return header + 2;
}

__attribute__((noinline)) void operator delete(void* block) noexcept {
  if (!block) return;
  auto* header = static_cast<std::size_t*>(block) - 2;
  live_bytes -= *header;
  std::free(header);
}

void operator delete(void* block, std::size_t size) noexcept {
  size_given = size;
  operator delete(block);
}

void* new_in_library() { return operator new(32); }

alignas(16) static char pool[8][256];

extern "C" void* __cxa_allocate_exception(std::size_t) noexcept {
  return static_cast<char*>(std::memset(pool[live_exceptions++], 0, sizeof *pool)) + 128;
}

extern "C" void __cxa_free_exception(void* object) noexcept {
  if (object != pool[--live_exceptions] + 128) std::abort();
}
#else
CASE(every_form_reaches_the_library_s_operators) {
  std::size_t before = live_bytes;
  void* blocks[] = {operator new(1), operator new[](2), operator new(4, std::nothrow), new_in_library()};
  REQUIRE(live_bytes - before == 39);
  operator delete(opaque(blocks[0]));
  operator delete[](opaque(blocks[1]));
  operator delete(opaque(blocks[2]), std::nothrow);
  operator delete(opaque(blocks[3]), 32);
  REQUIRE(live_bytes == before && size_given == 32);
}

CASE(exceptions_come_from_the_library_s_pool) {
  try {
    throw 1;
  } catch (int) {
    try {
      opaque(operator new(opaque_size(SIZE_MAX / 2), std::align_val_t{64}));
    } catch (const std::bad_alloc&) {
      REQUIRE(live_exceptions == 2);
    }
  }
  REQUIRE(live_exceptions == 0);
}
#endif

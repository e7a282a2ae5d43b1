// The pop and the push on the calling thread's cache, whose layout the library defines.
//
// Each fails into the library, which is how `opnew check` and the other modes see every block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "opnew.h"

#define OPNEW_INLINE __attribute__((always_inline)) inline
#define OPNEW_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), true)

namespace opnew::detail {

inline constexpr std::size_t default_align = 16;
inline constexpr std::size_t largest_inline_size = 1024;

constexpr bool is_power_of_two(std::size_t value) noexcept { return value != 0 && (value & (value - 1)) == 0; }

// The bytes of `count` objects, or an exception if they overflow.
template <class T> OPNEW_INLINE std::size_t array_bytes(std::size_t count) {
  if (OPNEW_LIKELY(count <= SIZE_MAX / sizeof(T))) return count * sizeof(T);
#if __cpp_exceptions
  throw std::bad_array_new_length();
#else
  return SIZE_MAX;
#endif
}

// One bin for each multiple of 16 bytes. Both fields are distances from the cache, and a stack's
// lowest slot is null.
struct bin {
  std::uintptr_t top, limit;
};

struct address_map {
  std::uintptr_t leaves[1 << 15];
};

struct cache {
  bin bins[128];
  const address_map* map;

  OPNEW_INLINE void*& slot(std::uintptr_t distance) noexcept {
    return *reinterpret_cast<void**>(reinterpret_cast<std::uintptr_t>(this) + distance);
  }

  // Twice the number of the bin that may hold `block`, or zero.
  OPNEW_INLINE unsigned doubled_class(const void* block) const noexcept {
    auto address = reinterpret_cast<std::uintptr_t>(block);
    auto leaf = reinterpret_cast<const unsigned char*>(reinterpret_cast<std::uintptr_t>(map) + map->leaves[address >> 32]);
    std::size_t granule = static_cast<std::uint32_t>(address) >> 14;
    // Or g++ regroups the sum, and spends two instructions on what the load can add itself.
    asm("" : "+r"(leaf), "+r"(granule));
    return leaf[sizeof *map + granule];
  }
};

// In assembly, because a compiler may keep a thread-local's address while a fiber changes threads.
OPNEW_INLINE cache& this_threads_cache() noexcept {
  std::uintptr_t offset;
  cache* found;
  asm("mov {opnew_cache" OPNEW_LAYOUT "@gottpoff(%%rip), %0|%0, qword ptr opnew_cache" OPNEW_LAYOUT "@gottpoff[rip]}"
      : "=r"(offset));
  asm volatile("mov {%%fs:(%1), %0|%0, qword ptr fs:[%1]}" : "=r"(found) : "r"(offset));
  return *found;
}

// Zero, the bin that is always empty and full, if the request is not one for the inlined path.
constexpr std::size_t bin_for(std::size_t size, std::size_t align) noexcept {
  if (size > largest_inline_size || align > largest_inline_size || !is_power_of_two(align)) return 0;
  std::size_t step = align < default_align ? default_align : align;
  return (size + step - 1) / step * step / default_align;
}

OPNEW_INLINE void* allocate(std::size_t size, std::size_t align, opnew_on_failure on_failure) {
  cache& own = this_threads_cache();
  bin& stack = own.bins[bin_for(size, align)];
  void* block = own.slot(stack.top);
  if (!OPNEW_LIKELY(block)) return opnew_allocate(size, align, on_failure);
  stack.top -= sizeof(void*);
  return block;
}

OPNEW_INLINE void deallocate(void* block, std::size_t size, std::size_t align) noexcept {
  // The next object here may have another type: none of this one's accesses may move past.
  asm volatile("" : : "r"(block) : "memory");
  cache& own = this_threads_cache();
  std::size_t index = bin_for(size, align);
  bin& stack = own.bins[index];
  std::uintptr_t top = stack.top;
  if (!OPNEW_LIKELY(top != stack.limit && own.doubled_class(block) == 2 * index && own.slot(top) != block))
    return opnew_deallocate(block, size, align);
  own.slot(top + sizeof(void*)) = block;
  stack.top = top + sizeof(void*);
}

enum class on_release { keep_bytes, wipe };

template <on_release Policy> OPNEW_INLINE void release(void* block, std::size_t size, std::size_t align) noexcept {
  if constexpr (Policy == on_release::wipe)
    opnew_deallocate_wiped(block, size, align);
  else
    deallocate(block, size, align);
}

}  // namespace opnew::detail

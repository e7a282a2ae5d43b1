// Bump allocation for objects that all end together.
#pragma once

#include <memory_resource>
#include <type_traits>
#include <utility>

#include "cache.hpp"

namespace opnew {

// For one thread at a time.
class arena final : public std::pmr::memory_resource {
public:
  arena() = default;
  arena(const arena&) = delete;
  arena& operator=(const arena&) = delete;
  ~arena() override { opnew_arena_destroy(&raw); }

  [[nodiscard]] OPNEW_INLINE void* allocate(std::size_t size, std::size_t align = alignof(std::max_align_t)) {
    if (OPNEW_LIKELY(size - 1 < PTRDIFF_MAX && detail::is_power_of_two(align))) {
      char* start = reinterpret_cast<char*>((reinterpret_cast<std::uintptr_t>(raw.next) + align - 1) & ~(align - 1));
      if (OPNEW_LIKELY(reinterpret_cast<std::uintptr_t>(start) + size < reinterpret_cast<std::uintptr_t>(raw.end))) {
        raw.next = start + size;
        return start;
      }
    }
    return opnew_arena_allocate(&raw, size, align, OPNEW_OR_THROW);
  }

  // A T built from `arguments`. Its destructor runs at reset, before those of older objects.
  template <class T, class... Arguments>
  OPNEW_INLINE std::enable_if_t<!std::is_array_v<T>, T*> make(Arguments&&... arguments) {
    T* object = construct<T>(allocate(sizeof(T), alignof(T)), std::forward<Arguments>(arguments)...);
    return adopt(built<T>{object, 1});
  }

  // make<T[]>(count, arguments...): if a constructor throws, the ones before it are undone.
  template <class Array, class... Arguments, class T = std::remove_extent_t<Array>>
  std::enable_if_t<std::is_same_v<Array, T[]>, T*> make(std::size_t count, const Arguments&... arguments) {
    built<T> array{static_cast<T*>(allocate(detail::array_bytes<T>(count), alignof(T))), 0};
    for (; array.count < count; ++array.count) construct<T>(array.first + array.count, arguments...);
    return adopt(std::move(array));
  }

  // Ends every object, and keeps the memory for the next ones.
  void reset() noexcept { opnew_arena_reset(&raw); }

  // Ends every object, and gives the memory back.
  void release() noexcept { opnew_arena_destroy(&raw); }

  opnew_usage usage() const noexcept { return opnew_arena_usage(&raw); }

private:
  // Objects that are destroyed unless the arena adopts them.
  template <class T> struct built {
    T* first;
    std::size_t count;

    static void destroy(void* objects, std::size_t count) noexcept {
      while (count > 0) static_cast<T*>(objects)[--count].~T();
    }

    ~built() { destroy(untyped(first), count); }
  };

  static void* untyped(const volatile void* pointer) noexcept { return const_cast<void*>(pointer); }

  template <class T, class... Arguments> OPNEW_INLINE static T* construct(const volatile void* place, Arguments&&... arguments) {
    if constexpr (std::is_constructible_v<T, Arguments...>)
      return ::new (untyped(place)) T(std::forward<Arguments>(arguments)...);
    else
      return ::new (untyped(place)) T{std::forward<Arguments>(arguments)...};
  }

  template <class T> OPNEW_INLINE T* adopt(built<T>&& objects) {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      opnew_finisher finisher{built<T>::destroy, untyped(objects.first), objects.count};
      opnew_arena_defer(&raw, &finisher, OPNEW_OR_THROW);
    }
    objects.count = 0;
    return objects.first;
  }

  void* do_allocate(std::size_t size, std::size_t align) override { return allocate(size, align); }
  void do_deallocate(void*, std::size_t, std::size_t) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  opnew_arena raw{};
};

namespace detail {

// An object's alignment divides its size, and `new` passes one above 16 along.
constexpr std::size_t natural_align(std::size_t size) noexcept { return (size | default_align) & -(size | default_align); }

}  // namespace detail
}  // namespace opnew

// `new (arena) T`. No destructor runs, and the object must not be deleted.
[[nodiscard]] OPNEW_INLINE void* operator new(std::size_t size, opnew::arena& arena) {
  return arena.allocate(size, opnew::detail::natural_align(size));
}
[[nodiscard]] OPNEW_INLINE void* operator new(std::size_t size, std::align_val_t align, opnew::arena& arena) {
  return arena.allocate(size, static_cast<std::size_t>(align));
}
// An array's size says nothing: it may hold a cookie, or be bytes that other objects are built in.
[[nodiscard]] OPNEW_INLINE void* operator new[](std::size_t size, opnew::arena& arena) {
  return arena.allocate(size, opnew::detail::default_align);
}
[[nodiscard]] OPNEW_INLINE void* operator new[](std::size_t size, std::align_val_t align, opnew::arena& arena) {
  return operator new(size, align, arena);
}
inline void operator delete(void*, opnew::arena&) noexcept {}
inline void operator delete(void*, std::align_val_t, opnew::arena&) noexcept {}
inline void operator delete[](void*, opnew::arena&) noexcept {}
inline void operator delete[](void*, std::align_val_t, opnew::arena&) noexcept {}

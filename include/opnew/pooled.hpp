// Empty base classes that give a type its own `new` and `delete`.
#pragma once

#include <type_traits>
#include <utility>

#include "arena.hpp"
#include "cache.hpp"
#include "heap.hpp"

namespace opnew {
namespace detail {

template <class T> using makes_coroutine = decltype(std::declval<T&>().get_return_object());
template <class T> using starts_coroutine = decltype(std::declval<T&>().initial_suspend());
template <class T> using ends_coroutine = decltype(std::declval<T&>().final_suspend());
template <class T> using fails_coroutine = decltype(std::declval<T&>().unhandled_exception());

template <template <class> class Call, class T, class = void> inline constexpr bool has = false;
template <template <class> class Call, class T> inline constexpr bool has<Call, T, std::void_t<Call<T>>> = true;

// A coroutine offers its parameters to its promise's `operator new`, and a placement form would
// take one for the place of the frame. `T` may be a base that has only some of a promise's calls.
template <class T>
using unless_promise =
    std::enable_if_t<!(has<makes_coroutine, T> || has<starts_coroutine, T> || has<ends_coroutine, T> || has<fails_coroutine, T>)>;

// A class's operators hide all the global ones, so every form stands here. `T` keeps the bases of
// different classes distinct, so that none needs a byte of its own.
template <class T, on_release Policy> class class_operators {
  using size_t = std::size_t;
  using align_t = std::align_val_t;
  using nothrow_t = const std::nothrow_t&;

  static constexpr bool wipes = Policy == on_release::wipe;
  static constexpr size_t unknown_size = SIZE_MAX;

public:
  OPNEW_INLINE static void* operator new(size_t size) { return allocate(size, default_align, OPNEW_OR_THROW); }
  OPNEW_INLINE static void* operator new(size_t size, align_t align) { return allocate(size, size_t(align), OPNEW_OR_THROW); }
  OPNEW_INLINE static void* operator new(size_t size, nothrow_t) noexcept { return allocate(size, default_align, OPNEW_OR_NULL); }
  OPNEW_INLINE static void* operator new(size_t size, align_t align, nothrow_t) noexcept {
    return allocate(size, size_t(align), OPNEW_OR_NULL);
  }

  // With no unsized form beside it, this is told the size of the class that was built.
  OPNEW_INLINE static void operator delete(void* block, size_t size) noexcept { release<Policy>(block, size, default_align); }
  // Not sized: when a constructor throws, g++ and clang++ look for exactly this form.
  OPNEW_INLINE static void operator delete(void* block, align_t align) noexcept {
    release<Policy>(block, unknown_size, size_t(align));
  }
  static void operator delete(void* block, nothrow_t) noexcept { release<Policy>(block, unknown_size, default_align); }
  static void operator delete(void* block, align_t align, nothrow_t) noexcept { release<Policy>(block, unknown_size, size_t(align)); }

  // Arrays gain nothing from a pool, and so keep the global operators unless they are to be wiped.
  OPNEW_INLINE static void* operator new[](size_t size) { return wipes ? operator new(size) : ::operator new[](size); }
  OPNEW_INLINE static void* operator new[](size_t size, align_t align) {
    return wipes ? operator new(size, align) : ::operator new[](size, align);
  }
  OPNEW_INLINE static void* operator new[](size_t size, nothrow_t tag) noexcept {
    return wipes ? operator new(size, tag) : ::operator new[](size, tag);
  }
  OPNEW_INLINE static void* operator new[](size_t size, align_t align, nothrow_t tag) noexcept {
    return wipes ? operator new(size, align, tag) : ::operator new[](size, align, tag);
  }
  OPNEW_INLINE static void operator delete[](void* block) noexcept {
    wipes ? release<Policy>(block, unknown_size, default_align) : ::operator delete[](block);
  }
  OPNEW_INLINE static void operator delete[](void* block, align_t align) noexcept {
    wipes ? release<Policy>(block, unknown_size, size_t(align)) : ::operator delete[](block, align);
  }
  static void operator delete[](void* block, nothrow_t) noexcept { operator delete[](block); }
  static void operator delete[](void* block, align_t align, nothrow_t) noexcept { operator delete[](block, align); }

  template <class U = T, class = unless_promise<U>> OPNEW_INLINE static void* operator new(size_t, void* place) noexcept {
    return place;
  }
  static void* operator new[](size_t, void* place) noexcept { return place; }
  static void operator delete(void*, void*) noexcept {}
  static void operator delete[](void*, void*) noexcept {}

#define OPNEW_PLACEMENT_IN(Region, array)                                                          \
  template <class U = T, class = unless_promise<U>>                                                \
  OPNEW_INLINE static void* operator new array(size_t size, Region& region) {                      \
    static_assert(!wipes, "an arena or heap would release this object without wiping it");         \
    return ::operator new array(size, region);                                                     \
  }                                                                                                \
  template <class U = T, class = unless_promise<U>>                                                \
  OPNEW_INLINE static void* operator new array(size_t size, align_t align, Region& region) {       \
    static_assert(!wipes, "an arena or heap would release this object without wiping it");         \
    return ::operator new array(size, align, region);                                              \
  }                                                                                                \
  static void operator delete array(void* block, Region& region) noexcept {                        \
    ::operator delete array(block, region);                                                        \
  }                                                                                                \
  static void operator delete array(void* block, align_t, Region& region) noexcept {               \
    ::operator delete array(block, region);                                                        \
  }

  OPNEW_PLACEMENT_IN(arena, )
  OPNEW_PLACEMENT_IN(arena, [])
  OPNEW_PLACEMENT_IN(heap, )
  OPNEW_PLACEMENT_IN(heap, [])
#undef OPNEW_PLACEMENT_IN
};

}  // namespace detail

// struct Node : opnew::pooled<Node>
template <class T> struct pooled : detail::class_operators<T, detail::on_release::keep_bytes> {};

// struct Key : opnew::wiped<Key>. `delete` zeroes the whole block, after the destructor has run.
template <class T> struct wiped : detail::class_operators<T, detail::on_release::wipe> {};

}  // namespace opnew

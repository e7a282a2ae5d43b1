// Allocators for the standard containers and allocate_shared.
#pragma once

#include <type_traits>

#include "cache.hpp"

namespace opnew {
namespace detail {

template <class T, on_release Policy> struct basic_allocator {
  using value_type = T;
  using is_always_equal = std::true_type;
  using propagate_on_container_move_assignment = std::true_type;

  [[nodiscard]] OPNEW_INLINE T* allocate(std::size_t count) {
    return static_cast<T*>(detail::allocate(array_bytes<T>(count), alignof(T), OPNEW_OR_THROW));
  }

  OPNEW_INLINE void deallocate(T* objects, std::size_t count) noexcept {
    release<Policy>(const_cast<std::remove_cv_t<T>*>(objects), count * sizeof(T), alignof(T));
  }

  template <class U> constexpr bool operator==(const basic_allocator<U, Policy>&) const noexcept { return true; }
  template <class U> constexpr bool operator!=(const basic_allocator<U, Policy>&) const noexcept { return false; }
};

}  // namespace detail

template <class T> struct allocator : detail::basic_allocator<T, detail::on_release::keep_bytes> {
  allocator() = default;
  template <class U> constexpr allocator(const allocator<U>&) noexcept {}
};

// Zeroes memory as it is released. A short string keeps its text inside itself, out of reach.
template <class T> struct wiping_allocator : detail::basic_allocator<T, detail::on_release::wipe> {
  wiping_allocator() = default;
  template <class U> constexpr wiping_allocator(const wiping_allocator<U>&) noexcept {}
};

}  // namespace opnew

// A separate heap, whose objects share pages only with each other.
#pragma once

#include <memory_resource>

#include "cache.hpp"

namespace opnew {

// For any threads. An object may be released by `deallocate` or by plain `delete`.
class heap final : public std::pmr::memory_resource {
public:
  heap() : raw(opnew_heap_create(OPNEW_OR_THROW)) {}
  heap(const heap&) = delete;
  heap& operator=(const heap&) = delete;
  ~heap() override { opnew_heap_destroy(raw); }

  // Releases every object at once. No destructor runs.
  void reset() noexcept { opnew_heap_reset(raw); }

  opnew_usage usage() const noexcept { return opnew_heap_usage(raw); }

private:
  void* do_allocate(std::size_t size, std::size_t align) override {
    return opnew_heap_allocate(raw, size, align, OPNEW_OR_THROW);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t align) override { opnew_deallocate(block, size, align); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  opnew_heap* raw;
};

}  // namespace opnew

// `new (heap) T`.
[[nodiscard]] OPNEW_INLINE void* operator new(std::size_t size, opnew::heap& heap) { return heap.allocate(size); }
[[nodiscard]] OPNEW_INLINE void* operator new(std::size_t size, std::align_val_t align, opnew::heap& heap) {
  return heap.allocate(size, static_cast<std::size_t>(align));
}
[[nodiscard]] OPNEW_INLINE void* operator new[](std::size_t size, opnew::heap& heap) { return operator new(size, heap); }
[[nodiscard]] OPNEW_INLINE void* operator new[](std::size_t size, std::align_val_t align, opnew::heap& heap) {
  return operator new(size, align, heap);
}
inline void operator delete(void* block, opnew::heap&) noexcept { opnew_deallocate(block, SIZE_MAX, 1); }
inline void operator delete(void* block, std::align_val_t, opnew::heap& heap) noexcept { operator delete(block, heap); }
inline void operator delete[](void* block, opnew::heap& heap) noexcept { operator delete(block, heap); }
inline void operator delete[](void* block, std::align_val_t, opnew::heap& heap) noexcept { operator delete(block, heap); }

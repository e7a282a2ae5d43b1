// All 20 replaceable operators, as the 12 pairings that end in a different form of delete.
#pragma once

#include <new>

struct Form {
  bool is_array, is_aligned, is_nothrow;
  void* (*make)(std::size_t size, std::align_val_t alignment);
  void (*release)(void* block, std::size_t size, std::align_val_t alignment);
};

#define FORM(brackets, is_array, is_aligned, is_nothrow, new_arguments, delete_arguments)                     \
  Form {                                                                                                      \
    is_array, is_aligned, is_nothrow,                                                                         \
        [](std::size_t size, [[maybe_unused]] std::align_val_t alignment) {                                   \
          return ::operator new brackets new_arguments;                                                       \
        },                                                                                                    \
        [](void* block, [[maybe_unused]] std::size_t size, [[maybe_unused]] std::align_val_t alignment) {     \
          ::operator delete brackets delete_arguments;                                                        \
        }                                                                                                     \
  }
#define FORMS(brackets, is_array)                                                                              \
  FORM(brackets, is_array, false, false, (size), (block)),                                                     \
      FORM(brackets, is_array, false, false, (size), (block, size)),                                           \
      FORM(brackets, is_array, false, true, (size, std::nothrow), (block, std::nothrow)),                      \
      FORM(brackets, is_array, true, false, (size, alignment), (block, alignment)),                            \
      FORM(brackets, is_array, true, false, (size, alignment), (block, size, alignment)),                      \
      FORM(brackets, is_array, true, true, (size, alignment, std::nothrow), (block, alignment, std::nothrow))

inline const Form forms[] = {FORMS(, false), FORMS([], true)};
inline constexpr std::align_val_t cache_line{64};

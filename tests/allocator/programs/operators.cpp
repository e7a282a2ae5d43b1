// What C++ promises of new and delete when memory is plentiful.
#include <cstring>
#include <initializer_list>

#include "cases.h"
#include "forms.hpp"

CASE(every_form_gives_distinct_aligned_blocks) {
  for (const Form& form : forms) {
    for (std::size_t size : {0, 1, 16, 24, 40, 1000, 70'000, 3'000'000}) {
      void* blocks[4];
      for (std::size_t i = 0; i < COUNT(blocks); ++i) {
        blocks[i] = opaque(form.make(size, cache_line));
        REQUIRE(blocks[i] && !is_from_glibc(blocks[i]) && (i == 0 || blocks[i] != blocks[i - 1]));
        REQUIRE(is_aligned(blocks[i], form.is_aligned ? 64 : size >= 16 ? 16 : 1));
        std::memset(blocks[i], i, size);
      }
      for (std::size_t i = 0; i < COUNT(blocks); ++i) {
        REQUIRE(holds(blocks[i], size, i));
        form.release(blocks[i], size, cache_line);
      }
    }
  }
}

CASE(every_form_of_delete_frees_the_block_and_takes_null) {
  for (const Form& form : forms) {
    for (int round = 0; round < 1000; ++round)
      form.release(std::memset(form.make(64 * KiB, cache_line), 1, 64 * KiB), 64 * KiB, cache_line);
    form.release(opaque(nullptr), 8, cache_line);
  }
  REQUIRE_BELOW(resident_bytes(), 32 * MiB);
}

CASE(every_power_of_two_is_an_alignment) {
  for (const Form& form : forms) {
    for (std::size_t bytes = 1; form.is_aligned && bytes <= 64 * MiB; bytes *= 2) {
      std::align_val_t alignment{bytes};
      for (std::size_t size : {0, 48, 5000}) {
        void* blocks[] = {form.make(size, alignment), form.make(size, alignment)};
        for (void* block : blocks) REQUIRE(is_aligned(std::memset(block, 1, size), bytes));
        for (void* block : blocks) form.release(block, size, alignment);
      }
    }
  }
}

// Programs do this, through a base class without a virtual destructor, and glibc lets them.
CASE(a_wrong_size_given_to_delete_does_no_harm) {
  constexpr std::size_t sizes[] = {8, 48, 1000, 100'000};
  for (std::size_t size : sizes) {
    for (std::size_t claimed : sizes) {
      auto* neighbours = new void*[200];
      for (int i = 0; i < 200; ++i) neighbours[i] = std::memset(::operator new(size), 1, size);
      for (int i = 0; i < 200; i += 2) ::operator delete(neighbours[i], opaque_size(claimed));
      for (int i = 0; i < 200; i += 2) neighbours[i] = std::memset(::operator new(claimed), 2, claimed);
      for (int i = 0; i < 200; ++i) {
        REQUIRE(i % 2 ? holds(neighbours[i], size, 1) : holds(neighbours[i], claimed, 2));
        ::operator delete(neighbours[i]);
      }
      delete[] neighbours;
    }
  }
}

// In a program that is not position-independent, this gives the operators addresses inside the program,
// which must not be mistaken for replacements.
CASE(the_operators_addresses_may_be_taken) {
  void* (*volatile make)(std::size_t) = ::operator new;
  void (*volatile release)(void*) noexcept = ::operator delete;
  void* block = make(24);
  REQUIRE(!is_from_glibc(block));
  release(block);
}

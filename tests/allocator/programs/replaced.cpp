// A program that replaces some of the operators. The other forms must reach them, as the standard's do.
// -DPLAIN, -DALIGNED and -DARRAY say which pairs it replaces.
#include <cstdlib>

#include "cases.h"
#include "forms.hpp"

namespace {

int news, deletes;
bool refuses;

// The header makes the block unfit for any delete but the program's own.
constexpr std::size_t header = 64;

void* own_new(std::size_t size) {
  if (refuses) throw std::bad_alloc();
  ++news;
  return static_cast<char*>(aligned_alloc(header, header + size)) + header;
}

void own_delete(void* block) {
  ++deletes;
  if (block) std::free(static_cast<char*>(opaque(block)) - header);
}

bool reaches_a_replacement([[maybe_unused]] const Form& form) {
#ifdef PLAIN
  if (!form.is_aligned) return true;
#endif
#ifdef ALIGNED
  if (form.is_aligned) return true;
#endif
#ifdef ARRAY
  if (form.is_array && !form.is_aligned) return true;
#endif
  return false;
}

}  // namespace

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsized-deallocation"
#endif
#ifdef PLAIN
void* operator new(std::size_t size) { return own_new(size); }
void operator delete(void* block) noexcept { own_delete(block); }
#endif
#ifdef ALIGNED
void* operator new(std::size_t size, std::align_val_t) { return own_new(size); }
void operator delete(void* block, std::align_val_t) noexcept { own_delete(block); }
#endif
#ifdef ARRAY
void* operator new[](std::size_t size) { return own_new(size); }
void operator delete[](void* block) noexcept { own_delete(block); }
#endif

CASE(each_form_reaches_the_replacement_that_its_default_calls) {
  for (const Form& form : forms) {
    news = deletes = 0;
    form.release(opaque(form.make(64, cache_line)), 64, cache_line);
    REQUIRE(news == reaches_a_replacement(form) && deletes == news);
  }
}

CASE(nothrow_forms_catch_what_the_replacement_throws) {
  refuses = true;
  for (const Form& form : forms)
    if (form.is_nothrow) REQUIRE(!form.make(64, cache_line) == reaches_a_replacement(form));
  refuses = false;
}

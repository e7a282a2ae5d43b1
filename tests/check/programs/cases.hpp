// Lets one program hold many cases, chosen by its first argument.
//
// In a case, a line that ends in `@stack`, `@allocated` or `@freed` must appear in that stack of
// the finding.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Case {
  const char* name;
  int (*run)();
  Case* next = first;
  static inline Case* first;
  static inline char** arguments;

  Case(const char* name, int (*run)()) : name(name), run(run) { first = this; }
};

#define CASE(name)                           \
  static int name();                         \
  static Case name##_case(#name, name);      \
  __attribute__((noinline)) static int name()

#define REQUIRE(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "unmet at line %d: %s\n", __LINE__, #condition), std::exit(9)))

// Keeps the compiler from knowing a value, and so from warning about a mistake or removing it.
template <class T>
__attribute__((always_inline)) inline T hide(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

// Overwrites the stack that earlier calls have used.
__attribute__((noinline)) inline void wipe_stack() {
  char area[16384];
  std::memset(hide(+area), 0, sizeof area);
  hide(+area);
}

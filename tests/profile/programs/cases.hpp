// Runs the case that argv[1] names. Tests find a line by the "// site: NAME" at its end.
#pragma once
#include <cstdio>
#include <cstring>
#include <initializer_list>

#define NOINLINE __attribute__((noinline))

// Keeps the compiler from removing an allocation, and from making it a tail call.
template <class T> inline __attribute__((always_inline)) T* keep(T* block) {
  asm volatile("" : : "r"(block) : "memory");
  return block;
}

struct Case {
  const char* name;
  void (*run)();
};

inline char** arguments;

inline int run_case(char** argv, std::initializer_list<Case> cases) {
  arguments = argv;
  for (const Case& each : cases) {
    if (argv[1] && std::strcmp(argv[1], each.name) == 0) {
      each.run();
      return 0;
    }
  }
  std::fputs("no such case\n", stderr);
  return 64;
}

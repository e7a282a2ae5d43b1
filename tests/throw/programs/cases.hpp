// A test program is a list of cases that print what happens to them. Its argument names the one to
// run. Without one it lists them, each with the counter of `--stats` that it should raise.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#define NOINLINE __attribute__((noinline))

static struct Case *last_case;

struct Case {
  const char *name, *counter;
  void (*run)();
  Case *previous = last_case;
  Case(const char *name, const char *counter, void (*run)()) : name(name), counter(counter), run(run) {
    last_case = this;
  }
};

#define CASE(name, counter)                       \
  static void name();                             \
  static Case case_##name(#name, #counter, name); \
  static void name()

struct Guard {
  const char *name;
  ~Guard() { std::printf("~%s, %d uncaught\n", name, std::uncaught_exceptions()); }
};

// Hides a value from the optimizer.
template <class T> T opaque(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

template <class T> NOINLINE void throws(T value) {
  Guard guard{"thrower"};
  if (opaque(true)) throw value;
}

// The arguments after the case's name.
static char **arguments;

int main(int argc, char **argv) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  // Exits in order, so that the counters are printed.
  std::set_terminate([] {
    std::printf("terminate, %d uncaught\n", std::uncaught_exceptions());
    std::exit(3);
  });
  arguments = argv + 2;
  for (Case *each = last_case; each; each = each->previous) {
    if (argc == 1) std::printf("%s %s\n", each->name, each->counter);
    else if (std::strcmp(argv[1], each->name) == 0) return each->run(), 0;
  }
  return argc == 1 ? 0 : 2;
}

// For gdb to step through.
#include <cstdio>

struct Guard {
  ~Guard() { std::puts("unwound"); }
};

__attribute__((noinline)) void throw_site(int value) {
  Guard guard;
  throw value;
}

int main(int argc, char **) {
  if (argc > 1) throw_site(argc);
  try {
    throw_site(1);  // the call
  } catch (int value) {
    std::printf("caught %d\n", value);  // the handler
  }
}

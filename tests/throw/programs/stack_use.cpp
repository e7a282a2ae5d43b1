// Prints how many bytes of a fiber's stack a throw from a new site uses.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <ucontext.h>

template <int Site> static void throw_and_catch() {
  try {
    throw Site;
  } catch (int) {
  }
}

int main() {
  // The loader binds the runtime's functions, and the thread gets its cache.
  for (int round = 0; round < 100; ++round) throw_and_catch<0>();
  alignas(16) static char stack[1 << 16];
  std::memset(stack, 0x55, sizeof stack);
  ucontext_t caller, fiber;
  getcontext(&fiber);
  fiber.uc_stack = {stack, 0, sizeof stack};
  fiber.uc_link = &caller;
  makecontext(&fiber, throw_and_catch<1>, 0);
  swapcontext(&caller, &fiber);
  std::printf("%td", std::end(stack) - std::find_if(stack, std::end(stack), [](char byte) { return byte != 0x55; }));
}

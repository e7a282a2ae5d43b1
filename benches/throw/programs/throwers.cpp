// The functions that are thrown through. Built into the program, and also as a plug-in.
#include "throwers.hpp"

#include <array>
#include <utility>

namespace {

struct Resource {
  NOINLINE ~Resource() { barrier(); }
};

// A chain of different functions, as in a real program.
template <int Depth, class Local> NOINLINE void chain(bool fail) {
  [[maybe_unused]] Local local;
  if constexpr (Depth > 1) chain<Depth - 1, Local>(fail);
  else if (fail) throw Failure();
  barrier();
}

template <class Local> NOINLINE void recurse(int depth) {
  [[maybe_unused]] Local local;
  if (depth > 1) recurse<Local>(depth - 1);
  else if (depth == 1) throw Failure();
  barrier();
}

template <class Local> void descend(int depth) {
  volatile bool fail = true;
  if (depth == 1) chain<1, Local>(fail);
  else if (depth == 10) chain<10, Local>(fail);
  else if (depth == 100) chain<100, Local>(fail);
  else recurse<Local>(depth);
}

template <int Number> NOINLINE void distinct() {
  asm volatile("" : : "r"(Number));
  throw Failure();
}

template <int... Numbers> constexpr auto all_of(std::integer_sequence<int, Numbers...>) {
  return std::array{&distinct<Numbers>...};
}

}  // namespace

extern "C" void throw_through(int frames, bool with_destructors) {
  with_destructors ? descend<Resource>(frames) : descend<int>(frames);
}

extern "C" void throw_from(int function) {
  static constexpr auto functions = all_of(std::make_integer_sequence<int, FUNCTIONS>());
  functions[function]();
}

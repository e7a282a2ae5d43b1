// Allocates from 100,000 distinct stacks: five levels of ten functions each.
#include <cstdlib>
#include <utility>

template <int Level, int Branch> struct Step;

template <int Level, int... Branches> inline void fan_out(std::integer_sequence<int, Branches...>) {
  (Step<Level, Branches>::run(), ...);
}

template <int Level, int Branch> struct Step {
  __attribute__((noinline)) static void run() {
    void* block = nullptr;
    if constexpr (Level == 0) {
      block = std::malloc(16 << Branch);
    } else {
      fan_out<Level - 1>(std::make_integer_sequence<int, 10>());
    }
    asm volatile("" : "+r"(block) : "i"(Branch));
    std::free(block);
    asm volatile("");
  }
};

int main() { fan_out<4>(std::make_integer_sequence<int, 10>()); }

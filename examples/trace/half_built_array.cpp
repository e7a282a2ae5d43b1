// When the third element throws, the first two are destroyed in reverse and the array is freed.
#include <cstdio>

struct Full {};

struct Slot {
  static inline long made = 0;
  long number = made++;
  Slot() {
    if (number == 2) throw Full{};
    std::printf("built %ld\n", number);
  }
  ~Slot() { std::printf("destroyed %ld\n", number); }
};

int main() {
  try {
    new Slot[4];
  } catch (const Full&) {
    std::puts("caught");
  }
}

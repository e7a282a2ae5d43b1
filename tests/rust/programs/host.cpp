// Calls a Rust library, and throws.
#include <cstddef>

extern "C" bool survives_a_panic(std::size_t count);

int main() {
  try {
    throw survives_a_panic(1 << 20);
  } catch (bool survived) {
    return !survived;
  }
}

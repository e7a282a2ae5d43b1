// The memory is freed even though the destructor throws.
#include <cstdio>

struct Unflushed {};

struct Log {
  ~Log() noexcept(false) { throw Unflushed{}; }
  char pending[64];
};

int main() {
  Log* log = new Log;
  try {
    delete log;
  } catch (const Unflushed&) {
    std::puts("caught");
  }
}

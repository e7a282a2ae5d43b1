// operator new calls the new_handler and tries again, until there is no handler left.
#include <cstdio>
#include <new>

static char* reserve;

static void give_up() {
  std::puts("handler: giving up");
  std::set_new_handler(nullptr);
}

static void release_reserve() {
  std::puts("handler: releasing the reserve");
  delete[] reserve;
  std::set_new_handler(give_up);
}

int main() {
  reserve = new char[4096];
  std::set_new_handler(release_reserve);
  try {
    reserve = new char[1ULL << 50];
  } catch (const std::bad_alloc&) {
    std::puts("caught");
  }
}

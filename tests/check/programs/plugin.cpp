#include <cstdlib>

thread_local void* volatile kept;

extern "C" void keep_in_thread_local() { kept = std::malloc(10); }

extern "C" void leak_in_plugin() {
  kept = std::malloc(33);
  kept = nullptr;
}

extern "C" int* trade(int* number) {
  delete number;
  return new int;
}

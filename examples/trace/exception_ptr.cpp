// One exception object travels between threads. It is never copied, and dies with its last owner.
#include <cstdio>
#include <exception>
#include <pthread.h>

struct Failure {};

static void* work(void* result) {
  try {
    throw Failure{};
  } catch (...) {
    *static_cast<std::exception_ptr*>(result) = std::current_exception();
  }
  return nullptr;
}

int main() {
  std::exception_ptr result;
  pthread_t worker;
  pthread_create(&worker, nullptr, work, &result);
  pthread_join(worker, nullptr);
  try {
    std::rethrow_exception(result);
  } catch (const Failure&) {
    std::puts("caught");
  }
  result = nullptr;
  std::puts("released");
}

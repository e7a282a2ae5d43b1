// One exception object travels between threads. It is never copied, and dies with its last owner.
#include <cstdio>
#include <exception>
#include <thread>

struct Failure {};

static void work(std::exception_ptr* result) {
  try {
    throw Failure{};
  } catch (...) {
    *result = std::current_exception();
  }
}

int main() {
  std::exception_ptr result;
  std::thread(work, &result).join();
  try {
    std::rethrow_exception(result);
  } catch (const Failure&) {
    std::puts("caught");
  }
  result = nullptr;
  std::puts("released");
}

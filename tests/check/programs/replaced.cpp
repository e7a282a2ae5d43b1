// A correct program that replaces the operators that its flags name, and overruns a block on request.
#include <cstdlib>
#include <new>
#include <stdexcept>

#ifdef OWN_NEW
void* operator new(std::size_t size) { return std::malloc(size); }
#endif

#ifdef OWN_DELETE
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
#endif

int main(int count, char**) {
  int* volatile number = new int;
  delete number;
  char* volatile text = new (std::nothrow) char[10];
  if (count > 1) static_cast<volatile char*>(text)[10] = 0;
  delete[] text;
  try {
    throw std::runtime_error("allocated and released inside the C++ runtime");
  } catch (const std::exception&) {
  }
}

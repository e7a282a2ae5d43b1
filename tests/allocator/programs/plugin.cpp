// A C++ plug-in for a host that is written in C.
#include <cstdlib>
#include <cstring>
#include <new>

namespace {
int handler_calls;
thread_local char large_thread_local[100000];
}  // namespace

extern "C" {

// glibc dropped this name in 2.26, but for programs that were built before.
void old_cfree(void* block);
asm(".symver old_cfree, cfree@GLIBC_2.2.5");
void plugin_cfree(void* block) { old_cfree(block); }

void* plugin_malloc(std::size_t size) { return std::memset(std::malloc(size), 9, size); }
void* plugin_realloc(void* block, std::size_t size) { return std::realloc(block, size); }
void plugin_free(void* block) { std::free(block); }
void* plugin_new(std::size_t size) { return std::memset(::operator new(size), 9, size); }
void plugin_delete(void* block) { ::operator delete(block); }

// The loader allocates this on a thread's first use.
void* plugin_thread_local(void*) { return std::memset(large_thread_local, 9, sizeof large_thread_local); }

bool plugin_swallows_its_handler_s_throw(void (*first)()) {
  static void (*before_throwing)() = first;
  std::set_new_handler([] { before_throwing(), throw std::bad_alloc(); });
  void* volatile block = ::operator new(std::size_t{1} << 60, std::nothrow);
  return !block;
}

bool plugin_survives_failure(std::size_t impossible_size) {
  std::set_new_handler([] {
    if (++handler_calls == 2) std::set_new_handler(nullptr);
  });
  try {
    plugin_new(impossible_size);
  } catch (const std::bad_alloc&) {
    return handler_calls == 2 && !::operator new(impossible_size, std::nothrow);
  }
  return false;
}
}

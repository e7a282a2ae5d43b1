// A program that defines malloc itself. It may pair new with free, as sloppy code does on glibc.
#include <cassert>
#include <cstdlib>
#include <cstring>

#include "forms.hpp"

namespace {
alignas(4096) char pool[1 << 22];
std::size_t used;
int frees;
}  // namespace

extern "C" {

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  used = (used + alignment - 1) / alignment * alignment + size + 1;
  return used <= sizeof pool ? pool + used - size - 1 : nullptr;
}

void* memalign(std::size_t alignment, std::size_t size) noexcept { return aligned_alloc(alignment, size); }
void* malloc(std::size_t size) noexcept { return aligned_alloc(16, size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return malloc(count * size); }

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  return !(*block = aligned_alloc(alignment, size));
}

void* realloc(void* block, std::size_t size) noexcept {
  return block ? std::memmove(malloc(size), block, size) : malloc(size);
}

void free(void* block) noexcept {
  assert(!block || (block >= pool && block < pool + sizeof pool));
  ++frees;
}
}

int main() {
  for (const Form& form : forms) {
    int before = frees;
    form.release(std::memset(form.make(100, cache_line), 1, 100), 100, cache_line);
    std::free(form.make(100, cache_line));
    assert(frees == before + 2);
  }
}

// A library with an allocator of its own, and a program that frees through that one's own call.
#include <assert.h>
#include <stdlib.h>

#ifdef LIBRARY
static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size) {
  void *block = pool + used;
  used += size / 16 * 16 + 16;
  return block;
}

void free(void *block) { assert(!block || (size_t)((char *)block - pool) < used); }
size_t nallocx(size_t size, int flags) { return flags == 0 ? size : 0; }
void dallocx(void *block, int flags) { assert(flags == 0 && (size_t)((char *)block - pool) < used); }
#else
void dallocx(void *block, int flags);

int main(void) { dallocx(malloc(64), 0); }
#endif

// A program whose allocator is part of it, so that no preloaded library sees its blocks.
#include <stddef.h>
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void* malloc(size_t size) {
  void* block = arena + used;
  used += (size + 31) & ~(size_t)15;
  return block;
}

void* calloc(size_t count, size_t size) { return malloc(count * size); }

void* realloc(void* old, size_t size) {
  void* block = malloc(size);
  return old ? memmove(block, old, size) : block;
}

void free(void* block) { (void)block; }

int main(void) { return strdup("kept") == NULL; }

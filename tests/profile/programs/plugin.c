// Built twice, with a different NAME and SIZE and so with the same layout.
#include <stdlib.h>

__attribute__((noinline)) static void* NAME(void) {
  void* volatile block = malloc(SIZE);
  return block;
}

void* entry(void) {
  void* volatile block = NAME();
  return block;
}

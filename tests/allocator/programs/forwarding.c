// A program that wraps only malloc and free, and passes them on to the next definition.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

static void *(*next_malloc)(size_t);
static void (*next_free)(void *);

static void look_up(void) {
  next_malloc = dlsym(RTLD_NEXT, "malloc");
  next_free = dlsym(RTLD_NEXT, "free");
}

void *malloc(size_t size) {
  if (!next_malloc) look_up();
  return next_malloc(size);
}

void free(void *block) {
  if (!next_free) look_up();
  next_free(block);
}

int main(void) {
  free(realloc(calloc(1, 40), 4000));
  free(aligned_alloc(64, 64));
}

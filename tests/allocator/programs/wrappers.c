// Wraps the calls that an allocator might make, and allocates inside each, as tracing tools do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef long word;

// Six integer registers carry the arguments of any of them. libc's own prototypes are hidden by the label.
#define WRAP(name)                                                         \
  word wrap_##name(word, word, word, word, word, word) __asm__(#name);     \
  word wrap_##name(word a, word b, word c, word d, word e, word f) {       \
    free(memset(realloc(strdup(#name), 300000), 1, 300000));               \
    word (*next)(word, word, word, word, word, word) = dlsym(RTLD_NEXT, #name); \
    return next(a, b, c, d, e, f);                                         \
  }

WRAP(mmap)
WRAP(mmap64)
WRAP(munmap)
WRAP(mremap)
WRAP(mprotect)
WRAP(madvise)
WRAP(open)
WRAP(open64)
WRAP(read)
WRAP(close)
WRAP(clock_gettime)
WRAP(pthread_create)
WRAP(pthread_key_create)
WRAP(pthread_setspecific)
WRAP(pthread_getspecific)
WRAP(pthread_mutex_lock)
WRAP(pthread_mutex_unlock)
WRAP(pthread_once)

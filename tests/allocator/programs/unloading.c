// unloading LIBOPNEW: a program on glibc's heap loads opnew late, uses it, and unloads it.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *(*opnew_malloc)(size_t);
static void (*opnew_free)(void *);
static pthread_barrier_t step;

static void *use_then_outlive(void *unused) {
  pthread_barrier_wait(&step);
  opnew_free(memset(opnew_malloc(100), 1, 100));
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return unused;
}

// The loader keeps only a few hundred spare bytes of static thread-local storage for all late libraries.
static int check_thread_locals(struct dl_phdr_info *object, size_t size, void *path) {
  (void)size;
  if (strcmp(object->dlpi_name, path) != 0) return 0;
  for (int i = 0; i < object->dlpi_phnum; ++i)
    assert(object->dlpi_phdr[i].p_type != PT_TLS || object->dlpi_phdr[i].p_memsz <= 128);
  return 1;
}

int main(int argc, char **argv) {
  assert(argc == 2);
  pthread_t older_than_the_library;
  pthread_barrier_init(&step, NULL, 2);
  assert(pthread_create(&older_than_the_library, NULL, use_then_outlive, NULL) == 0);

  void *library = dlopen(argv[1], RTLD_NOW);
  assert(library && dl_iterate_phdr(check_thread_locals, argv[1]) == 1);
  opnew_malloc = dlsym(library, "malloc");
  opnew_free = dlsym(library, "free");
  assert(opnew_malloc != malloc);
  opnew_free(strdup("a block of glibc's"));
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  assert(dlclose(library) == 0);

  // The library's thread-exit and fork handlers must not be left dangling.
  pthread_barrier_wait(&step);
  assert(pthread_join(older_than_the_library, NULL) == 0);
  int status;
  if (fork() == 0) _exit(0);
  assert(wait(&status) > 0 && status == 0);
}

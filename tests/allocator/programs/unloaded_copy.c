// unloaded_copy PLUGIN: a thread uses a plug-in's own copy of opnew, and ends after that is unloaded.
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static void *use_and_unload(void *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  assert(plugin);
  void *(*own_malloc)(size_t) = dlsym(plugin, "malloc");
  assert(own_malloc != malloc);
  for (int i = 0; i < 100; ++i) assert(own_malloc(100));
  assert(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  assert(argc == 2 && pthread_create(&thread, NULL, use_and_unload, argv[1]) == 0);
  return pthread_join(thread, NULL);
}

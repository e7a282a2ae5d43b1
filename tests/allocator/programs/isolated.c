// isolated PLUGIN namespace|deepbind: a host without opnew opens a plug-in that is linked with it.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PLUGIN
// libc grows the plug-in's block.
void work(void) {
  size_t size = 8;
  char *line = malloc(size);
  FILE *file = fopen("/proc/self/maps", "r");
  assert(getline(&line, &size, file) > 8 && fclose(file) == 0);
  free(line);
}
#else
int main(int argc, char **argv) {
  pthread_key_t key;
  assert(argc == 3 && pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, &key) == 0);
  void *plugin = *argv[2] == 'n' ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
  assert(plugin);
  ((void (*)(void))dlsym(plugin, "work"))();
  assert(pthread_getspecific(key) == &key);
}
#endif

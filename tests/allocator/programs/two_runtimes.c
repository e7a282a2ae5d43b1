// two_runtimes PLUGIN PLUGIN: two threads fail at once, each under a C++ runtime of its own.
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static pthread_barrier_t both_in_handlers;

static void meet(void) { pthread_barrier_wait(&both_in_handlers); }

static void *fail_in(void *plugin) {
  assert(plugin && ((bool (*)(void (*)(void)))dlsym(plugin, "plugin_swallows_its_handler_s_throw"))(meet));
  return NULL;
}

int main(int argc, char **argv) {
  assert(argc == 3);
  void *plugins[] = {dlopen(argv[1], RTLD_NOW), dlopen(argv[2], RTLD_NOW)};
  pthread_t thread;
  pthread_barrier_init(&both_in_handlers, NULL, 2);
  assert(pthread_create(&thread, NULL, fail_in, plugins[0]) == 0);
  fail_in(plugins[1]);
  return pthread_join(thread, NULL);
}

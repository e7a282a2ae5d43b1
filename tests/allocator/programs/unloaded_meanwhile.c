// unloaded_meanwhile OUTER INNER: OUTER brings INNER in. While INNER's `new` fails, OUTER is unloaded at each moment
// at which another thread could do so, which is whenever the loader's list is unlocked.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int visitor(struct dl_phdr_info *, size_t, void *);

static void *outer;
static int depth, unlocks_left;

int dl_iterate_phdr(visitor *visit, void *data) {
  static int (*real)(visitor *, void *);
  if (!real) real = (int (*)(visitor *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
  ++depth;
  int answer = real(visit, data);
  if (--depth == 0 && unlocks_left > 0 && --unlocks_left == 0) assert(dlclose(outer) == 0);
  return answer;
}

int main(int argc, char **argv) {
  assert(argc == 3 && (outer = dlopen(argv[1], RTLD_NOW)));
  bool (*survives_failure)(size_t) = (bool (*)(size_t))dlsym(dlopen(argv[2], RTLD_NOW), "plugin_survives_failure");
  int moment = 0, status;
  do {
    ++moment;
    if (fork() == 0) {
      unlocks_left = moment;
      assert(survives_failure(SIZE_MAX / 2));
      _exit(unlocks_left);
    }
    assert(wait(&status) > 0 && WIFEXITED(status));
  } while (WEXITSTATUS(status) == 0);
  assert(moment > 1);
}

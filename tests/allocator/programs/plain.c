// An ordinary program, for tests in which the surroundings are what is unusual.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"

static void *allocate(void *inherited) {
  free(inherited);
  exercise_heap(10);
  return filled(20 * MiB, 1);
}

CASE(work) {
  close(open("/dev/null", O_RDONLY));
  free(on_thread(allocate, allocate(NULL)));
  pid_t child = fork();
  if (child == 0) _exit(!on_thread(allocate, NULL));
  require_child_succeeds(child);
}

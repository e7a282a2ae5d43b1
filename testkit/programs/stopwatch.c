// stopwatch REPORT PROGRAM ARGS...: runs the program and writes its seconds and peak KiB to REPORT.
//
// A child's ru_maxrss starts from the size of the process that spawned it. This small static
// program stands in between, so that the benchmark's own size is not counted and no preload enters it.
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static int fail(const char *what) {
  perror(what);
  return 127;
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  double start = now();
  pid_t child = fork();
  if (child < 0) return fail("fork");
  if (child == 0) {
    execvp(argv[2], argv + 2);
    return fail(argv[2]);
  }
  int status;
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) return fail("wait4");
  double seconds = now() - start;

  FILE *report = fopen(argv[1], "w");
  if (!report) return fail(argv[1]);
  fprintf(report, "%.9f %ld", seconds, usage.ru_maxrss);
  if (fclose(report) != 0) return fail(argv[1]);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

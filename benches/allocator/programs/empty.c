// The smallest program that allocates. Given an argument, it prints its exact resident size in KiB,
// which the kernel's running counters, and so ru_maxrss, only approximate.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  (void)argv;
  void *volatile block = malloc(1);
  free(block);
  if (argc == 1) return 0;

  FILE *totals = fopen("/proc/self/smaps_rollup", "r");
  long resident;
  if (!totals || fscanf(totals, "%*[^\n] Rss: %ld", &resident) != 1) return 1;
  printf("%ld", resident);
}

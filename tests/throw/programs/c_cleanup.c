// With -fexceptions this frame has the personality routine of C.
#include <stdio.h>

static void announce(const int *value) { printf("C cleanup %d\n", *value); }

void with_c_cleanup(void (*body)(void)) {
  __attribute__((cleanup(announce), unused)) int value = 6;
  body();
}

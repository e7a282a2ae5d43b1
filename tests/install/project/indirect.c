// Names none of opnew's symbols, so a linker sees no reason to keep the library.
#include <stdio.h>

int main(void) { return !fopen("/dev/null", "r"); }

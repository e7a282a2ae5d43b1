// Has no C++ runtime until its plug-ins bring theirs, each in a scope of its own.
// Arguments: a function whose throw falls back, then the plug-ins.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int round = 0; round < 2; ++round) {
    for (int index = 2; index < argc; ++index) {
      void *library = dlopen(argv[index], RTLD_LAZY | RTLD_LOCAL);
      if (!library) return puts(dlerror()), 1;
      ((void (*)(void))dlsym(library, "fail_and_catch"))();
      ((void (*)(void))dlsym(library, argv[1]))();
      if (dlerror()) return 1;
    }
  }
}

// Loads plug-ins at one address in turn. Arguments: the plug-in that closes them, then the rest.
#include "cases.hpp"

#include <dlfcn.h>

using std::printf;

struct Base { int base; };

template <class Function> Function *find(void *library, const char *name) {
  void *address = library ? dlsym(library, name) : nullptr;
  if (!address) std::fprintf(stderr, "%s\n", dlerror()), std::exit(1);
  return (Function *)address;
}

static void load_in_turn(int (*close)(void *)) {
  void *last_address = nullptr;
  for (int round = 0; round < 3; ++round) {
    for (char **path = arguments + 1; *path; ++path) {
      void *library = dlopen(*path, RTLD_NOW);
      auto pass_through = find<void(void (*)())>(library, "pass_through");
      if (last_address) printf("%s address\n", last_address == pass_through ? "same" : "another");
      last_address = (void *)pass_through;
      for (int repeat = 0; repeat < 2; ++repeat) {
        find<void()>(library, "fail_and_catch")();
        try {
          Guard guard{"host"};
          pass_through(find<void()>(library, "fail"));
        } catch (const Base &caught) {
          printf("host caught %d\n", caught.base);
        } catch (...) {
          printf("host caught something\n");
        }
      }
      close(library);
    }
  }
}

CASE(closed_by_the_host, throws_fast) { load_in_turn(dlclose); }

CASE(closed_behind_our_back, throws_fast) {
  void *closer = dlopen(arguments[0], RTLD_NOW | RTLD_DEEPBIND);
  load_in_turn(find<int(void *)>(closer, "close_library"));
}

// Runs a generated program many times, each with other choices. Its argument is the plug-in.
#include "generated.hpp"

#include <dlfcn.h>

World world;

long below(long bound) {
  world.random = world.random * 6364136223846793005u + 1442695040888963407u;
  return (world.random >> 33) % bound;
}

void note(const char *event, int place, long value) { std::printf("%s %d %ld\n", event, place, value); }

int main(int, char **argv) {
  for (int round = 0; round < 600; ++round) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) return std::puts(dlerror()), 1;
    world.fuel = 60;
    try {
      note("result", round, world.functions[below(8)](1, 2, 3, 4, 5, 6, 7, 8));
    } catch (...) {
      note("escaped", round, std::uncaught_exceptions());
    }
    world.kept = nullptr;
    if (round % 100 == 0) dlclose(plugin);
  }
  std::printf("%ld\n", world.throws);
}

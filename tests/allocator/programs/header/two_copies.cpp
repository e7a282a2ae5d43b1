// two_copies PLUGIN: a program and its plug-in are each linked with opnew, and share one heap.
#include <dlfcn.h>

#include <cassert>
#include <opnew/opnew.hpp>

#ifdef PLUGIN
extern "C" void* make_in_own_heap() {
  static opnew::heap heap;
  return heap.allocate(4000);
}
#else
int main(int, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW);
  assert(plugin);
  void* block = reinterpret_cast<void* (*)()>(dlsym(plugin, "make_in_own_heap"))();
  assert(opnew_owns(block));
  ::operator delete(block);
}
#endif

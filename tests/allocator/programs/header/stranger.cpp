// stranger PLUGIN CASE: a plug-in (-DPLUGIN) is linked with opnew, and its host is not.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdlib>
#include <fstream>
#include <string>

#ifdef PLUGIN
#include <opnew/opnew.hpp>

struct Node : opnew::pooled<Node> {
  long values[4];
};

extern "C" void* make_node() { return new Node; }

extern "C" void* trade(void* block) {
  try {
    std::string guard(100, 'x');
    throw guard;
  } catch (const std::string&) {
    operator delete(block);
  }
  opnew::arena arena;
  delete static_cast<Node*>(make_node());
  return operator new(*arena.make<size_t>(100));
}
#else
template <class Function> Function* find(void* plugin, const char* name) {
  assert(plugin);
  return reinterpret_cast<Function*>(dlsym(plugin, name));
}

static long mapped_pages() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

static void trade_and_unload(const char* path) {
  long before = mapped_pages();
  for (int round = 0; round < 20; ++round) {
    void* plugin = dlopen(path, RTLD_NOW);
    operator delete(find<void*(void*)>(plugin, "trade")(operator new(100)));
    dlclose(plugin);
  }
  assert(mapped_pages() - before < 2000);
  int status;
  if (fork() == 0) _exit(0);
  assert(wait(&status) > 0 && status == 0);
}

static void run_out_of_memory(const char* path) {
  auto make_node = find<void*()>(dlopen(path, RTLD_NOW), "make_node");
  rlimit limit{64 << 20, 64 << 20};
  assert(setrlimit(RLIMIT_AS, &limit) == 0);
  for (void* volatile block; (block = std::malloc(100));) continue;
  try {
    for (;;) make_node();
  } catch (const std::bad_alloc&) {
  }
}

int main(int, char** argv) { (argv[2] == std::string("trade") ? trade_and_unload : run_out_of_memory)(argv[1]); }
#endif

// Prints its own stack, a vtable pointer and a variable's address, each as "label module offset".
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

namespace geo {
template <int N>
struct Mesh {
  virtual ~Mesh() {}
};
long table[8];
}  // namespace geo

static void print(const char* label, const void* address) {
  Dl_info info;
  link_map* map = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP))
    printf("%s %s %lu\n", label, info.dli_fname, reinterpret_cast<unsigned long>(address) - map->l_addr);
}

namespace {
struct Scene {
  [[gnu::always_inline]] inline int capture(void** frames) {
    volatile int depth = backtrace(frames, 16);  // innermost call
    return depth;
  }
};
}  // namespace

[[gnu::noinline]] void load(int) {
  void* frames[16];
  int depth = Scene().capture(frames);  // inlined call
  for (int i = 0; i < depth; i++) print("frame", frames[i]);
}

int main(int argc, char**) {
  load(argc);  // outermost call
  void* volatile mesh = new geo::Mesh<3>;
  print("vtable", *static_cast<void**>(mesh));
  print("variable", &geo::table[3]);
}

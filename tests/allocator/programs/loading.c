// A C host that loads the C++ plug-in named by $PLUGIN, and mixes glibc's blocks with opnew's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

static void *library;

#define CALL(result, name, ...) ((result(*)())find(#name))(__VA_ARGS__)

static void load(const char *path, int flags) { REQUIRE((library = dlopen(path, flags))); }

static void *find(const char *name) {
  void *symbol = dlsym(library, name);
  REQUIRE(symbol);
  return symbol;
}

CASE(a_c_host_gets_no_cxx_runtime) { REQUIRE(!dlsym(RTLD_DEFAULT, "__gxx_personality_v0")); }

CASE(the_loader_allocates) {
  for (size_t round = 0; round < 10; ++round) {
    REQUIRE(!dlsym(RTLD_DEFAULT, "no_such_symbol") && strstr(dlerror(), "no_such_symbol"));
    load(getenv("PLUGIN"), RTLD_NOW);
    on_thread(find("plugin_thread_local"), NULL);
    REQUIRE(holds(CALL(void *, plugin_thread_local, NULL), 100000, 9));
    REQUIRE(dlclose(library) == 0);
  }
}

CASE(a_runtime_loaded_late_and_locally_handles_failure) {
  load(getenv("PLUGIN"), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(!is_from_glibc(CALL(void *, plugin_new, (size_t)24)));
  REQUIRE(CALL(bool, plugin_survives_failure, SIZE_MAX / 2));
}

static void trade_blocks_with_a_deep_bound_plugin(int binding) {
  load(getenv("PLUGIN"), binding | RTLD_DEEPBIND);
  for (size_t size = 24; size < 8 * MiB; size *= 8) {
    void *theirs = realloc(CALL(void *, plugin_malloc, size), 2 * size);
    REQUIRE(holds(theirs, size, 9));
    free(theirs);
    free(CALL(void *, plugin_malloc, size));
    free(CALL(void *, plugin_new, size));

    void *ours = CALL(void *, plugin_realloc, filled(size, 4), 2 * size);
    REQUIRE(holds(ours, size, 4));
    CALL(void, plugin_free, ours);
    CALL(void, plugin_free, filled(size, 4));
    CALL(void, plugin_delete, filled(size, 4));
  }
}

CASE(a_deep_bound_plugin_trades_blocks) { trade_blocks_with_a_deep_bound_plugin(RTLD_NOW); }

CASE(a_lazily_deep_bound_plugin_trades_blocks) { trade_blocks_with_a_deep_bound_plugin(RTLD_LAZY); }

CASE(a_plugin_from_dlmopen_trades_blocks) {
  REQUIRE((library = dlmopen(LM_ID_BASE, getenv("PLUGIN"), RTLD_NOW | RTLD_DEEPBIND)));
  CALL(void, plugin_free, filled(24, 4));
  free(CALL(void *, plugin_malloc, (size_t)24));
}

CASE(an_old_plugin_frees_our_blocks_with_cfree) {
  load(getenv("PLUGIN"), RTLD_NOW);
  for (size_t size = 24; size < 8 * MiB; size *= 8) CALL(void, plugin_cfree, filled(size, 4));
}

CASE(a_handle_to_libc_takes_our_blocks) {
  load("libc.so.6", RTLD_NOW);
  void *block = CALL(void *, realloc, filled(100, 4), (size_t)200);
  block = CALL(void *, reallocarray, block, (size_t)2, (size_t)200);
  REQUIRE(holds(block, 100, 4) && CALL(size_t, malloc_usable_size, block) == malloc_usable_size(block));
  CALL(void, free, block);
}

static void *trade_blocks_with_glibc(void *unused) {
  for (size_t size = 24; size < 8 * MiB; size *= 8) {
    void *block = memset(CALL(void *, __libc_malloc, size), 3, size);
    REQUIRE(malloc_usable_size(block) >= size);
    block = realloc(block, 2 * size);
    REQUIRE(holds(block, size, 3));
    free(block);
    free(CALL(void *, __libc_malloc, size));
  }
  return unused;
}

CASE(glibc_s_blocks_go_back_to_glibc) {
  load("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  void *block = CALL(void *, __libc_malloc, (size_t)24);
  REQUIRE(is_from_glibc(block));
  free(opaque(block));
  REQUIRE(CALL(void *, __libc_malloc, (size_t)24) == block);
  on_thread(trade_blocks_with_glibc, trade_blocks_with_glibc(NULL));
}

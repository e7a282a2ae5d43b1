// An LD_AUDIT library. The loader gives it a libc of its own, and calls it for every binding.
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
  (void)space, (void)cookie;
  char *name = strdup(object->l_name);
  fprintf(stderr, "audited %s\n", name);
  free(name);
  return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *user, uintptr_t *definer, unsigned *flags,
                       const char *name) {
  (void)index, (void)user, (void)definer, (void)flags, (void)name;
  return symbol->st_value;
}

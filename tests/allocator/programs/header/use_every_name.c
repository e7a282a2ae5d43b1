#include <opnew/opnew.h>

int use_every_name(void);

int main(void) {
  struct opnew_arena arena = {0, 0, 0};
  int allocated = opnew_arena_allocate(&arena, 10, 1, OPNEW_OR_NULL) != 0;
  opnew_arena_destroy(&arena);
  return allocated && use_every_name() == 27 ? 0 : 1;
}

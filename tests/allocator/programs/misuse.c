// Mistakes at which glibc stops a program. Each case must be stopped here too.
#include <stdlib.h>

#include "cases.h"

static void free_twice(size_t size) {
  filled(size, 1);
  void *block = filled(size, 1);
  free(opaque(block));
  free(opaque(block));
}

CASE(a_small_block_is_freed_twice) { free_twice(24); }
CASE(a_medium_block_is_freed_twice) { free_twice(20 * KiB); }
CASE(a_large_block_is_freed_twice) { free_twice(MiB); }
CASE(a_huge_block_is_freed_twice) { free_twice(100 * MiB); }

CASE(a_stack_address_is_freed) {
  _Alignas(16) char local[64] = "";
  free(opaque(local + 32));
}

static _Alignas(16) char global[64];

CASE(a_static_address_is_freed) { free(opaque(global + 32)); }
CASE(a_static_address_is_resized) { opaque(realloc(opaque(global + 32), 100)); }
CASE(an_array_is_freed_past_its_cookie) { free(opaque((char *)filled(24, 0) + 8)); }
CASE(the_inside_of_a_large_block_is_freed) { free(opaque((char *)filled(MiB, 0) + 64)); }

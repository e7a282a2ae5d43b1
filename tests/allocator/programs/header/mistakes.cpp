// Mistakes that a custom pool would hide from a checker.
#include <opnew/opnew.hpp>

#include "../cases.h"

struct Node : opnew::pooled<Node> {
  char bytes[24];
};

static void write_to(void* object, size_t offset) { static_cast<volatile char*>(opaque(object))[offset] = 1; }

CASE(pooled_overrun) {
  Node* node = new Node;
  write_to(node, sizeof(Node));
  delete node;
}

CASE(arena_overrun) {
  opnew::arena arena;
  write_to(arena.make<int>(), sizeof(int));
}

CASE(use_after_arena_reset) {
  opnew::arena arena;
  int* number = arena.make<int>();
  arena.reset();
  write_to(number, 0);
}

CASE(use_after_heap_reset) {
  opnew::heap heap;
  int* number = new (heap) int;
  heap.reset();
  write_to(number, 0);
}

CASE(none) {
  opnew::heap heap;
  delete new (heap) Node;
  delete new (heap) int;
  opaque(new (heap) int);
  delete new Node;
}

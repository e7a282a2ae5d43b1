// Uses the header, whose inlined paths must not hide blocks from the profiler.
#include "cases.hpp"
#include <opnew/opnew.hpp>

struct Node : opnew::pooled<Node> { long value[8]; };
struct Item { long value[8]; };

int main() {
  opnew::arena arena;
  opnew::heap heap;
  for (int i = 0; i < 1000; i++) {
    delete keep(new Node);  // site: pooled
    keep(arena.make<Item>());  // site: arena
    void* own = keep(heap.allocate(64));  // site: heap
    if (i % 2) heap.deallocate(own, 64);
    delete keep(new Item);  // site: plain
  }
}

// Instantiates all of the header, for compilers and flags to complain about.
#include <opnew/opnew.hpp>

#include <list>
#include <memory>
#include <string>
#include <vector>

struct Node : opnew::pooled<Node> {
  int value = 1;
};

struct alignas(64) Key : opnew::wiped<Key> {
  int value = 2;
};

extern "C" __attribute__((visibility("default"))) int use_every_name() {
  opnew::arena arena;
  opnew::heap heap;
  std::unique_ptr<Node> node(new Node), in_heap(new (heap) Node), maybe(new (std::nothrow) Node);
  std::unique_ptr<Key[]> keys(new Key[2]);
  std::list<int, opnew::allocator<int>> list{3};
  std::vector<int, opnew::wiping_allocator<int>> secrets{4};
  std::pmr::vector<int> numbers({5}, &arena);
  auto shared = std::allocate_shared<int>(opnew::allocator<int>(), 6);
  return node->value + in_heap->value + maybe->value + keys[1].value + list.front() + secrets[0] + numbers[0] +
         *shared + (new (arena) Node)->value + static_cast<int>(arena.make<std::string[]>(2, "abc")[1].size());
}

// What holds only while no mode or tool has to see every block.
#include <opnew/opnew.hpp>

#include <malloc.h>

#include <cstring>
#include <set>
#include <vector>

#include "expect.hpp"

// The test links with --wrap, so these count the header's calls into the library.
static size_t library_calls;

extern "C" {
void* __real_opnew_allocate(size_t, size_t, opnew_on_failure);
void* __wrap_opnew_allocate(size_t size, size_t align, opnew_on_failure on_failure) {
  ++library_calls;
  return __real_opnew_allocate(size, align, on_failure);
}
void __real_opnew_deallocate(void*, size_t, size_t);
void __wrap_opnew_deallocate(void* block, size_t size, size_t align) {
  ++library_calls;
  __real_opnew_deallocate(block, size, align);
}
}

namespace {

struct Node : opnew::pooled<Node> {
  Node* next;
  long value;
};

struct Key : opnew::wiped<Key> {
  Key() { std::memset(secret, 0x5a, sizeof secret); }
  char secret[100];
};

}  // namespace

CASE(the_inlined_path_serves_nearly_every_call) {
  for (size_t size = 1; size <= 1024; ++size) {
    for (int round = 0; round < 100; ++round) {
      char* block = opnew::allocator<char>().allocate(size);
      opnew::allocator<char>().deallocate(static_cast<char*>(std::memset(block, 1, size)), size);
    }
  }
  for (int round = 0; round < 100'000; ++round) delete static_cast<Node*>(opaque(new Node));
  // The compiler cannot tell that the header's calls lead to this file.
  size_t calls = *static_cast<size_t*>(opaque(&library_calls));
  REQUIRE(calls > 0);
  REQUIRE_BELOW(calls, 200);
}

CASE(a_wrong_size_does_not_mix_up_blocks) {
  opnew::allocator<char> allocator;
  for (int round = 0; round < 1000; ++round) {
    char* small = allocator.allocate(16);
    allocator.deallocate(small, 512);
    char* large = allocator.allocate(512);
    REQUIRE(malloc_usable_size(large) >= 512);
    allocator.deallocate(large, 512);
  }
}

CASE(released_secrets_are_zero) {
  Key *key = new Key, *keys = new Key[3];
  std::vector<char, opnew::wiping_allocator<char>> text(500, 'x');
  const void* places[] = {opaque(key), opaque(keys), opaque(text.data())};
  delete key;
  delete[] keys;
  text.resize(5000);
  REQUIRE(holds(places[0], 100, 0) && holds(places[1], 300, 0) && holds(places[2], 500, 0));
}

CASE(reset_keeps_the_arena_s_memory) {
  opnew::arena arena;
  auto fill = [&] {
    void* first = arena.allocate(100);
    for (int i = 0; i < 10'000; ++i) REQUIRE(arena.allocate(100));
    arena.reset();
    return std::pair(first, arena.usage().reserved_bytes);
  };
  auto first_time = fill();
  REQUIRE(first_time.second > 1'000'000 && fill() == first_time && arena.usage().used_bytes == 0);
}

CASE(a_heap_keeps_its_objects_on_few_pages) {
  opnew::heap heap;
  std::set<uintptr_t> pages;
  for (int i = 0; i < 2560; ++i) {
    pages.insert(reinterpret_cast<uintptr_t>(new (heap) Node) / 4096);
    for (int other = 0; other < 10; ++other) opaque(new Node);
  }
  REQUIRE(pages.size() == 10);
}

CASE(a_million_small_nodes_take_their_own_size) {
  long long before = status_bytes("RssAnon");
  for (int i = 0; i < 1'000'000; ++i) opaque(new Node{});
  REQUIRE_BELOW(status_bytes("RssAnon") - before, 17'000'000);
}

// opnew::arena and opnew::heap.
#include <opnew/opnew.hpp>

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "expect.hpp"

namespace {

std::string events;

struct Logged {
  static inline char next = 'a';
  explicit Logged(char fails_at = 0) : name(next++) {
    if (name == fails_at) throw 1;
  }
  ~Logged() { events += name; }
  char name;
};

struct Point {
  int x, y;
};

struct alignas(256) Wide {
  char byte;
};

struct Node : opnew::pooled<Node> {
  Node* next;
  long value;
};

struct Fragile {
  Fragile() { throw 1; }
};

}  // namespace

CASE(arena_objects_are_distinct_and_aligned) {
  require_no_leak([] {
    opnew::arena arena;
    std::vector<std::pair<void*, size_t>> objects;
    uint64_t random = 1;
    for (int i = 0; i < 3000; ++i) {
      size_t size = random_below(&random, i % 100 ? 60 : 100'000), align = size_t{1} << random_below(&random, 10);
      objects.emplace_back(std::memset(arena.allocate(size, align), i, size), size);
      REQUIRE(is_aligned(objects.back().first, align));
    }
    for (int i = 0; i < 3000; ++i) REQUIRE(holds(objects[i].first, objects[i].second, i));
    REQUIRE(arena.allocate(0, 1) != arena.allocate(0, 1));
    REQUIRE(is_aligned(new (arena) Wide, 256) && is_aligned(new (arena) Wide[2], 256));
    REQUIRE((new (arena) char) && is_aligned(new (arena) long double, 16) && (new (arena) Node{{}, nullptr, 5})->value == 5);
    REQUIRE(arena.make<Point>(1, 2)->y == 2 && *arena.make<const int>(3) == 3 && arena.make<int[]>(9)[8] == 0);
  });
}

CASE(arena_arrays_are_aligned_whatever_their_size) {
  struct WithCookie {
    ~WithCookie() {}
  };
  opnew::arena arena;
  for (size_t size = 17; size < 40; ++size) {
    REQUIRE((new (arena) char) && is_aligned(opaque(new (arena) unsigned char[size]), 16));
    REQUIRE((new (arena) char) && is_aligned(opaque(new (arena) WithCookie[size]), sizeof(size_t)));
  }
}

CASE(arena_destructors_run_in_reverse_order) {
  {
    opnew::arena arena;
    arena.make<Logged>();
    arena.make<Logged[]>(3);
    arena.make<Logged>();
    arena.reset();
    REQUIRE(events == "edcba");
    arena.make<Logged>();
  }
  REQUIRE(events == "edcbaf");
}

CASE(an_arena_array_is_built_whole_or_not_at_all) {
  opnew::arena arena;
  REQUIRE(throws<int>([&] { arena.make<Logged[]>(5, 'd'); }) && events == "cba");
  REQUIRE(throws<int>([&] { arena.make<Logged>('e'); }));
  arena.reset();
  REQUIRE(events == "cba");
}

CASE(a_destructor_may_use_its_arena) {
  struct Parent {
    opnew::arena& arena;
    ~Parent() { arena.make<Logged[]>(2); }
  };
  opnew::arena arena;
  arena.make<Parent>(arena);
  arena.reset();
  REQUIRE(events == "ba");
}

CASE(regions_report_their_usage) {
  opnew::arena arena;
  opnew::heap heap;
  for (int i = 0; i < 10'000; ++i) {
    opaque(arena.allocate(32));
    opaque(heap.allocate(32));
  }
  heap.deallocate(heap.allocate(MiB), MiB);
  for (opnew_usage usage : {arena.usage(), heap.usage()})
    REQUIRE(usage.used_bytes == 320'000 && usage.reserved_bytes >= 320'000 && usage.reserved_bytes < 640'000);
  arena.release();
  heap.reset();
  for (opnew_usage usage : {arena.usage(), heap.usage()}) REQUIRE(usage.used_bytes + usage.reserved_bytes == 0);
}

CASE(regions_refuse_impossible_requests) {
  opnew::arena arena;
  opnew::heap heap;
  REQUIRE(arena.allocate(1));
  for (std::pmr::memory_resource* region : std::initializer_list<std::pmr::memory_resource*>{&arena, &heap}) {
    for (size_t size : {SIZE_MAX, SIZE_MAX - 20, SIZE_MAX / 2})
      REQUIRE(throws<std::bad_alloc>([&] { opaque(region->allocate(opaque_size(size))); }));
    for (size_t align : {size_t{0}, size_t{24}, size_t{1} << 63})
      REQUIRE(throws<std::bad_alloc>([&] { opaque(region->allocate(8, opaque_size(align))); }));
    std::pmr::vector<std::pmr::string> lines(1000, std::pmr::string(100, 'x'), region);
    REQUIRE(lines.back().size() == 100 && region->is_equal(*region) && !arena.is_equal(heap));
  }
  REQUIRE(throws<std::bad_array_new_length>([&] { arena.make<Point[]>(SIZE_MAX / 2); }));
}

CASE(heap_objects_go_singly_or_all_at_once) {
  require_no_leak([] {
    opnew::heap heap;
    std::vector<Node*> nodes;
    for (int i = 0; i < 5000; ++i) nodes.push_back(new (heap) Node);
    std::thread([&] { for (int i = 0; i < 2500; ++i) delete nodes[i]; }).join();
    delete nodes[2500];
    REQUIRE(heap.usage().used_bytes == 2499 * sizeof(Node));
    delete new (heap) Point;
    delete new (heap) Wide;
    delete[] new (heap) std::string[3];
    delete[] new (heap) char[MiB];
    REQUIRE(throws<int>([&] { opaque(new (heap) Fragile); }));
    REQUIRE(heap.usage().used_bytes == 2499 * sizeof(Node));
    REQUIRE((new (heap) char[MiB]) && is_aligned(new (heap) Wide, 256));
  });
}

CASE(realloc_takes_a_block_out_of_its_heap) {
  require_no_leak([] {
    opnew::heap heap;
    void* moved = std::realloc(std::memset(heap.allocate(32), 1, 32), 5000);
    REQUIRE(heap.usage().used_bytes == 0);
    heap.reset();
    REQUIRE(holds(moved, 32, 1));
    std::free(moved);
  });
}

CASE(fork_handlers_may_allocate_while_a_heap_is_in_use) {
  auto allocate = [] { exercise_heap(1); };
  pthread_atfork(allocate, allocate, allocate);
  opnew::heap heap;
  REQUIRE(new (heap) Point);
  pid_t child = fork();
  if (child == 0) _exit(!new (heap) Point);
  require_child_succeeds(child);
}

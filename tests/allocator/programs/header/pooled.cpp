// opnew::pooled, opnew::wiped and the allocators behave as the global operators and std::allocator do.
#include <opnew/opnew.hpp>

#include <array>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "expect.hpp"

namespace {

struct Node : opnew::pooled<Node> {
  Node* next = nullptr;
  long value = 0;
};

struct Shape : opnew::pooled<Shape> {
  virtual ~Shape() = default;
};

template <size_t Size> struct Polygon : Shape {
  Polygon() { bytes.fill(7); }
  ~Polygon() override { REQUIRE(holds(bytes.data(), Size, 7)); }
  std::array<char, Size> bytes;
};

template <size_t Align> struct alignas(Align) Aligned : opnew::pooled<Aligned<Align>> {
  char byte;
};

template <size_t Align, template <class> class Base> struct alignas(Align) Fragile : Base<Fragile<Align, Base>> {
  Fragile() { throw 1; }
  ~Fragile() {}
};

struct Key : opnew::wiped<Key> {
  Key() { std::memset(secret, 0x5a, sizeof secret); }
  ~Key() {}
  char secret[100];
};

struct Holder : opnew::pooled<Holder> {
  Node first_member;
};

static_assert(sizeof(Node) == 16 && sizeof(Holder) == 16 && sizeof(Key) == 100);
static_assert(std::is_empty_v<opnew::pooled<Node>> && std::is_trivially_copyable_v<Node>);

template <class T> void check_every_form() {
  for (int round = 0; round < 100; ++round) {
    T* objects[] = {new T, new (std::nothrow) T};
    T* arrays[] = {new T[3], new (std::nothrow) T[3]};
    for (T* object : {objects[0], objects[1], arrays[0], arrays[1]}) REQUIRE(is_aligned(object, alignof(T)) && object);
    for (T* object : objects) delete object;
    for (T* array : arrays) delete[] array;
  }
  alignas(T) char place[sizeof(T)];
  REQUIRE(new (place) T == static_cast<void*>(place));
}

template <class T> void check_throwing_constructor() {
  REQUIRE(throws<int>([] { opaque(new T); }) && throws<int>([] { opaque(new (std::nothrow) T); }));
  REQUIRE(throws<int>([] { opaque(new T[2]); }) && throws<int>([] { opaque(new (std::nothrow) T[2]); }));
}

template <class Container, class Add> void check_container(Add add) {
  Container container;
  for (int i = 0; i < 3000; ++i) add(container, i);
  Container copy = container, moved = std::move(container);
  REQUIRE(copy == moved && std::distance(moved.begin(), moved.end()) == 3000);
}

}  // namespace

CASE(every_form_of_new) {
  require_no_leak([] {
    check_every_form<Node>();
    check_every_form<Key>();
    check_every_form<Aligned<64>>();
    check_every_form<Aligned<4096>>();
  });
}

CASE(larger_derived_classes) {
  require_no_leak([] {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (int round = 0; round < 200; ++round) {
      shapes.emplace_back(new Shape);
      shapes.emplace_back(new Polygon<40>);
      shapes.emplace_back(new Polygon<1100>);
      if (round % 50 == 0) shapes.emplace_back(new Polygon<300 * KiB>);
    }
  });
}

CASE(a_throwing_constructor_releases_the_block) {
  require_no_leak([] {
    check_throwing_constructor<Fragile<8, opnew::pooled>>();
    check_throwing_constructor<Fragile<128, opnew::pooled>>();
    check_throwing_constructor<Fragile<8, opnew::wiped>>();
    check_throwing_constructor<Fragile<128, opnew::wiped>>();
  });
}

CASE(failure_runs_the_new_handler) {
  static int calls;
  auto give_up_on_third_call = [] {
    calls = 0;
    std::set_new_handler([] {
      if (++calls == 3) std::set_new_handler(nullptr);
    });
  };
  give_up_on_third_call();
  REQUIRE(throws<std::bad_alloc>([] { opaque(Node::operator new(opaque_size(SIZE_MAX / 4))); }) && calls == 3);
  give_up_on_third_call();
  REQUIRE(!Node::operator new(opaque_size(SIZE_MAX / 4), std::nothrow) && calls == 3);
  std::set_new_handler([] { throw std::bad_alloc(); });
  REQUIRE(!Node::operator new(opaque_size(SIZE_MAX / 4), std::nothrow));
}

CASE(impossible_requests_are_refused) {
  REQUIRE(throws<std::bad_array_new_length>([] { opaque(opnew::allocator<Node>().allocate(SIZE_MAX / 8)); }));
  REQUIRE(throws<std::bad_alloc>([] { opaque(opnew::allocator<char>().allocate(opaque_size(SIZE_MAX))); }));
  for (size_t align : {0, 3, 48})
    REQUIRE(throws<std::bad_alloc>([=] { opaque(Node::operator new(16, std::align_val_t{align})); }));
}

CASE(deletion_after_the_allocating_thread_has_ended) {
  require_no_leak([] {
    Node* head = nullptr;
    std::thread([&] {
      for (long i = 0; i < 50'000; ++i) head = new Node{{}, head, i};
    }).join();
    for (long i = 50'000; head; delete std::exchange(head, head->next)) REQUIRE(head->value == --i);
  });
}

CASE(every_standard_container) {
  using opnew::allocator;
  using Pair = std::pair<const int, int>;
  require_no_leak([] {
    auto push = [](auto& container, int i) { container.push_back(i); };
    auto assign = [](auto& container, int i) { container[i] = i; };
    check_container<std::vector<int, allocator<int>>>(push);
    check_container<std::vector<bool, allocator<bool>>>(push);
    check_container<std::deque<int, allocator<int>>>(push);
    check_container<std::list<int, opnew::wiping_allocator<int>>>(push);
    check_container<std::basic_string<char, std::char_traits<char>, allocator<char>>>(push);
    check_container<std::forward_list<int, allocator<int>>>([](auto& list, int i) { list.push_front(i); });
    check_container<std::multiset<int, std::less<>, allocator<int>>>([](auto& set, int i) { set.insert(i); });
    check_container<std::map<int, int, std::less<>, allocator<Pair>>>(assign);
    check_container<std::unordered_map<int, int, std::hash<int>, std::equal_to<>, allocator<Pair>>>(assign);
    REQUIRE(is_aligned(std::allocate_shared<Aligned<64>>(allocator<void>()).get(), 64));
  });
}

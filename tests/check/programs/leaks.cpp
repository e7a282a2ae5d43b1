// Blocks that nothing points to at exit.
#include <pthread.h>

#include <functional>
#include <memory>

#include "cases.hpp"

namespace {

struct Link {
  Link* next;
  long value[3];
};

struct Peer {
  std::shared_ptr<Peer> other;
};

struct Branch {
  std::shared_ptr<Branch> child;
  std::weak_ptr<Branch> parent;
};

struct Button {
  std::function<void()> on_click;
};

struct Parent;
struct Child {
  Parent* parent;
};
struct Parent {
  std::shared_ptr<Child> child;
};

struct Connection {
  char* buffer;
  __attribute__((noinline)) Connection() : buffer(hide(new char[100])) {
    if (hide(true)) throw 1;
  }
  ~Connection() { delete[] buffer; }
};

struct Journal {
  char* buffer = hide(new char[200]);
  __attribute__((noinline)) ~Journal() noexcept(false) {
    if (hide(true)) throw 2;
    delete[] buffer;
  }
};

}  // namespace

CASE(leak_one) {
  hide(new char[40]);  // @allocated
  return 0;
}

CASE(leak_in_loop) {
  for (int turn = 0; turn < hide(100); ++turn) hide(std::malloc(10));  // @allocated
  return 0;
}

CASE(leak_large) {
  hide(std::malloc(3 << 20));  // @allocated
  return 0;
}

CASE(leak_list) {
  Link* head = nullptr;
  for (int turn = 0; turn < hide(1000); ++turn) head = hide(new Link{head, {}});  // @allocated
  return 0;
}

CASE(leak_ring) {
  Link* first = new Link{};
  first->next = new Link{new Link{first, {}}, {}};
  hide(first);
  return 0;
}

CASE(leak_behind_released_holder) {
  static Link* holder;
  holder = new Link{new Link{}, {}};  // @allocated
  delete hide(holder);
  return 0;
}

CASE(leak_left_in_dead_stack) {
  void* copies[512];
  void* block = std::malloc(77);  // @allocated
  for (void*& copy : copies) copy = block;
  hide(+copies);
  return 0;
}

CASE(leak_in_ended_thread) {
  auto work = [](void*) -> void* {
    void* volatile block = std::malloc(55);  // @allocated
    hide(+block);
    return nullptr;
  };
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, work, nullptr) == 0 && pthread_join(thread, nullptr) == 0);
  return 0;
}

CASE(leak_deep_in_ended_threads) {
  auto work = [](void*) -> void* {
    void* volatile deep[600];
    deep[0] = std::malloc(28);
    hide(+deep);
    return nullptr;
  };
  // From glibc 2.42 on, their stacks share one mapping.
  pthread_t threads[2];
  for (pthread_t& thread : threads) REQUIRE(pthread_create(&thread, nullptr, work, nullptr) == 0);
  return pthread_join(threads[0], nullptr) | pthread_join(threads[1], nullptr);
}

CASE(leak_result_of_joined_thread) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, nullptr, [](void*) { return hide(std::malloc(31)); }, nullptr) == 0);  // @allocated
  return pthread_join(thread, nullptr);
}

CASE(leak_owner_of_weak_back_link) {
  alignas(16) char storage[sizeof(std::shared_ptr<Branch>)];
  auto& root = *new (storage) std::shared_ptr<Branch>(std::make_shared<Branch>());
  root->child = std::make_shared<Branch>();
  hide(root.get())->child->parent = root;
  return 0;
}

CASE(shared_ptr_cycle_without_make_shared) {
  std::shared_ptr<Peer> first(new Peer), second(new Peer);
  hide(first.get())->other = second;
  hide(second.get())->other = first;
  return 0;
}

CASE(shared_ptr_cycle) {
  auto first = std::make_shared<Peer>();
  first->other = std::make_shared<Peer>();
  hide(first.get())->other->other = first;
  return 0;
}

CASE(shared_ptr_to_itself) {
  std::shared_ptr<Peer> peer(new Peer);
  hide(peer.get())->other = peer;
  return 0;
}

CASE(shared_ptr_in_own_callback) {
  auto button = std::make_shared<Button>();
  hide(button.get())->on_click = [button] {};
  return 0;
}

CASE(leak_parent_of_shared_child) {
  auto* parent = new Parent;
  parent->child = std::make_shared<Child>(Child{parent});
  hide(parent);
  return 0;
}

CASE(constructor_throws) {
  try {
    delete hide(new Connection);
  } catch (int) {
  }
  return 0;
}

CASE(destructor_throws) {
  try {
    Journal journal;
  } catch (int) {
  }
  return 0;
}

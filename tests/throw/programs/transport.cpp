// Exception objects are built once and destroyed once, on whichever thread they end up.
#include "cases.hpp"

#include <atomic>
#include <future>
#include <pthread.h>
#include <thread>
#include <vector>

using std::printf;

struct MoveOnly {
  static inline std::atomic<int> built, moved, destroyed;
  const void *birthplace = this;
  MoveOnly() { ++built; }
  MoveOnly(MoveOnly &&) { ++moved; }
  ~MoveOnly() { ++destroyed; }

  static void report() { printf("built %d, moved %d, destroyed %d\n", +built, +moved, +destroyed); }
};

NOINLINE static void fail() { throw MoveOnly(); }

CASE(exception_ptr_between_threads, throws_fast) {
  std::exception_ptr carried;
  std::thread([&] {
    try {
      fail();
    } catch (...) {
      carried = std::current_exception();
    }
  }).join();
  std::atomic<int> in_place{0};
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&in_place, carried] {
      for (int round = 0; round < 1000; ++round) {
        try {
          std::rethrow_exception(carried);
        } catch (const MoveOnly &error) {
          in_place += error.birthplace == &error;
        }
      }
    });
  }
  for (auto &thread : threads) thread.join();
  printf("%d in place\n", +in_place);
  MoveOnly::report();
  carried = nullptr;
  MoveOnly::report();
}

CASE(async, throws_fast) {
  try {
    std::async(std::launch::async, fail).get();
  } catch (const MoveOnly &error) {
    printf("in place %d\n", error.birthplace == &error);
  }
  // libc++ may let go of the shared state on the other thread.
  while (MoveOnly::destroyed == 0) std::this_thread::yield();
  MoveOnly::report();
}

CASE(an_object_whose_constructor_throws_is_never_thrown, throws_fast) {
  struct Unborn {
    MoveOnly member;
    Unborn() { throws(2); }
  };
  try {
    throw Unborn();
  } catch (int value) {
    printf("%d\n", value);
  }
  MoveOnly::report();
}

CASE(the_smallest_stack, throws_fast) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16 << 10);
  auto body = [](void *) -> void * {
    try {
      throws(4);
    } catch (int value) {
      printf("%d\n", value);
    }
    return nullptr;
  };
  pthread_t thread;
  if (pthread_create(&thread, &attributes, body, nullptr) != 0) std::abort();
  pthread_join(thread, nullptr);
}

template <int Site> struct Failure {};
static thread_local long unwound;

template <int Site> NOINLINE void site() {
  struct Counted {
    ~Counted() { unwound += Site; }
  } counted;
  try {
    if (opaque(true)) throw Failure<Site % 7>();
  } catch (Failure<0>) {
  }
}

template <int... Sites> long visit(int first, std::integer_sequence<int, Sites...>) {
  void (*const sites[])() = {site<Sites>...};
  for (unsigned step = 0; step < 3 * sizeof...(Sites); ++step) {
    try {
      sites[(first + step) % sizeof...(Sites)]();
    } catch (Failure<1>) {
      unwound += 1000;
    } catch (...) {
    }
  }
  return unwound;
}

// They fill the caches together, and make them grow.
CASE(sixty_four_threads_meet_cold_sites, throws_fast) {
  std::atomic<int> waiting{64};
  std::atomic<long> total{0};
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 64; ++thread) {
    threads.emplace_back([&, thread] {
      for (--waiting; waiting > 0;) std::this_thread::yield();
      total += visit(thread * 5, std::make_integer_sequence<int, 150>());
    });
  }
  for (auto &thread : threads) thread.join();
  printf("%ld\n", +total);
}
